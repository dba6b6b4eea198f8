package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/validate"
)

// serve runs a peer webhook. dir holds its certificate, and the patch that the floor replays.
func serve(ctx context.Context, peer, address, dir string) error {
	host, port, _ := net.SplitHostPort(address)
	number, err := strconv.Atoi(port)
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	server := webhook.NewServer(webhook.Options{Host: host, Port: number, CertDir: dir, WebhookMux: routes})
	if peer == textbook {
		registerTextbook(server)
		return server.Start(ctx)
	}
	patch, err := os.ReadFile(filepath.Join(dir, "patch.json"))
	if err != nil {
		return err
	}
	routes.Handle(mutatePath, replay(`,"patchType":"JSONPatch","patch":"`+base64.StdEncoding.EncodeToString(patch)+`"`))
	routes.Handle(validatePath, replay(""))
	return server.Start(ctx)
}

// replay returns the floor's handler, which does the least that a webhook can. It reads the review, finds its UID
// without parsing, and allows the pod. rest is the remainder of the response's fields.
func replay(rest string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		const key, uidLength = `"uid":"`, 36
		var head [256]byte
		// A short read leaves no UID, and the API server reports that.
		_, _ = io.ReadFull(r.Body, head[:])
		_, _ = io.Copy(io.Discard, r.Body)
		at := bytes.Index(head[:], []byte(key)) + len(key)
		const opening = `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"`
		body := opening + string(head[at:at+uidLength]) + `","allowed":true` + rest + "}}"
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = io.WriteString(w, body)
	}
}

// registerTextbook adds hooks that are written as controller-runtime's manual teaches: a typed decode, a marshal and a
// diff. They run podtailor's own rules, so only the plumbing differs.
func registerTextbook(server webhook.Server) {
	decoder := admission.NewDecoder(scheme.Scheme)
	wanted := profile()
	hook := func(decide func(admission.Request, *corev1.Pod) admission.Response) http.Handler {
		return &admission.Webhook{
			Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
				pod := &corev1.Pod{}
				if err := decoder.Decode(request, pod); err != nil {
					return admission.Errored(http.StatusBadRequest, err)
				}
				return decide(request, pod)
			}),
		}
	}
	server.Register(mutatePath, hook(func(request admission.Request, pod *corev1.Pod) admission.Response {
		_, err := mutate.Apply(pod, mutate.Input{Profile: wanted})
		shaped, encodeErr := json.Marshal(pod)
		err = errors.Join(err, encodeErr)
		if err != nil {
			return admission.Errored(http.StatusInternalServerError, err)
		}
		return admission.PatchResponseFromRaw(request.Object.Raw, shaped)
	}))
	server.Register(validatePath, hook(func(_ admission.Request, pod *corev1.Pod) admission.Response {
		if faults := validate.Caps(pod, wanted); len(faults) > 0 {
			return admission.Denied(faults[0].Message)
		}
		return admission.Allowed("")
	}))
}
