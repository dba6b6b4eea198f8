package node_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/node"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/testkit"
)

const distImage, distCLIImage = "registry.example.com/dist/podtailor", "registry.example.com/dist/podtailor-cli"

// unpackDist runs `make dist`, unpacks the CLI away from the checkout, and puts the images on the node. It returns the
// folder, and the server image's digest.
func (e *env) unpackDist() (dir, digest string) {
	// Unlike a test's own folder, the node's is removed after Ctrl-C too.
	dir, err := os.MkdirTemp(e.Dir, "dist-")
	require.NoError(e.t, err)
	e.shell(tools.Path(), "", "make dist PLATFORMS=linux/"+runtime.GOARCH+" DIST="+dir)
	index := e.shell(
		dir,
		"",
		"sha256sum --quiet -c checksums.txt; tar -xzf podtailor_*_linux_*.tar.gz; tar -xOf podtailor_*_image.tar index.json",
	)
	require.NoError(
		e.t,
		e.ImportArchive(e.t.Context(), filepath.Join(dir, "podtailor_"+e.version()+"_image.tar"), distImage),
	)
	require.NoError(
		e.t,
		e.ImportArchive(e.t.Context(), filepath.Join(dir, "podtailor-cli_"+e.version()+"_image.tar"), distCLIImage),
	)
	var listed struct{ Manifests []struct{ Digest string } }
	require.NoError(e.t, json.Unmarshal([]byte(index), &listed))
	return dir, listed.Manifests[0].Digest
}

// What the first release is given to store: a profile with each form of secret, one that is edited, and one that is
// deleted.
const (
	firstValues = "secretNamespaces: [$NS]\nprune: {enabled: true}\nrunnerProfiles: [{name: from-values, default_mem_limit: 32Mi, max_mem: 1Gi}]\n"
	firstStored = `
{apiVersion: v1, kind: Secret, metadata: {name: globals, namespace: podtailor-system, labels: {gocdnext.io/global-secrets: "true"}}, stringData: {SHARED: a-global}}
---
apiVersion: v1
kind: Secret
metadata: {name: kept, namespace: podtailor-system, labels: {gocdnext.io/runner-profiles: "true"}}
stringData:
  p.yaml: |
    name: kept
    allowed_namespaces: [$NS]
    default_mem_limit: 48Mi
    env: {GREETING: hello}
    secrets: {LITERAL: a-literal, TEMPLATE: "is {{secret:SHARED}}"}
`
	listOf = `{apiVersion: v1, kind: ConfigMap, metadata: {name: list, namespace: podtailor-system, labels: {gocdnext.io/runner-profiles: "true"}}, data: {p.yaml: "%s"}}`
)

// awaitRecords waits until history has that many in all.
func (e *env) awaitRecords(count int) {
	e.t.Helper()
	e.eventually(func(c *assert.CollectT) {
		var records appsv1.ControllerRevisionList
		require.NoError(c, e.Objects.List(e.t.Context(), &records, client.InNamespace(cluster.Namespace)))
		assert.Len(c, records.Items, count)
	})
}

// stored returns what podtailor has written, by name. An object that was made again has another UID.
func (e *env) stored() map[string]string {
	all := map[string]string{}
	var records appsv1.ControllerRevisionList
	require.NoError(e.t, e.Objects.List(e.t.Context(), &records, client.InNamespace(cluster.Namespace)))
	for _, record := range records.Items {
		all["record "+record.Name] = fmt.Sprintf("%s %s", record.UID, record.Data.Raw)
	}
	var secrets corev1.SecretList
	require.NoError(e.t, e.Objects.List(e.t.Context(), &secrets))
	for _, secret := range secrets.Items {
		if secret.Name == "podtailor-ca" || secret.Name == "podtailor-history-key" || secret.Namespace == e.ns {
			all["secret "+secret.Name] = fmt.Sprintf("%s %x", secret.UID, secret.Data)
		}
	}
	return all
}

func (e *env) keptPod() *corev1.Pod {
	pod := e.pod(`containers: [{name: job, image: $IMAGE, command: [sh, -c, 'echo $GREETING $LITERAL $TEMPLATE']}]`)
	pod.Labels["gocdnext.io/profile"] = "kept"
	return pod
}

func (e *env) runKeptJob() *corev1.Pod {
	pod := e.succeed(e.keptPod())
	assert.Equal(e.t, "hello a-literal is a-global\n", e.output(pod, "job"))
	return pod
}

// listed is part of what `podtailor list -o json` prints of a profile.
type listed struct{ Name, Revision, LastUse string }

func (e *env) list(bin string) map[string]listed {
	var profiles []listed
	require.NoError(e.t, json.Unmarshal([]byte(e.shell(bin, bin, "podtailor list -o json")), &profiles))
	byName := map[string]listed{}
	for _, profile := range profiles {
		byName[profile.Name] = profile
	}
	return byName
}

func TestOnItsOwnNodeTheFirstReleaseUpgradesToWhatMakeDistBuilds(t *testing.T) {
	// The first time, this compiles for minutes, which would starve any test beside it.
	first, err := tools.Released()
	require.NoError(t, err)
	outer := onOwnNode(t)
	require.NoError(t, outer.BuildImageOf(t.Context(), first, tools.FirstVersion))
	dist, digest := outer.unpackDist()

	for name, flags := range map[string]string{
		"with its values again": "--values values.yaml --set image.repository=" + distImage,
		"with reuse-values":     "--reuse-values --set image.repository=" + distImage + ",image.digest=" + digest,
	} {
		t.Run(name, func(t *testing.T) {
			e := on(t, outer.Node)
			require.NoError(t, os.WriteFile(filepath.Join(dist, "values.yaml"), []byte(e.expand(firstValues)), 0o644))
			e.shell(
				dist,
				"",
				"helm install podtailor '"+first+"/manifests/chart' -n podtailor-system --create-namespace --wait --values values.yaml --set image.repository="+node.Repository,
			)
			e.apply(firstStored)
			e.apply(fmt.Sprintf(listOf, "[{name: edited, max_mem: 1Gi}, {name: deleted}]"))
			e.awaitRecords(4)
			e.apply(fmt.Sprintf(listOf, "[{name: edited, max_mem: 2Gi}]"))
			e.eventually(func(c *assert.CollectT) {
				assert.NoError(c, e.Objects.Create(t.Context(), e.keptPod(), client.DryRunAll))
			})
			before, usedOnce := e.runKeptJob(), e.pod("containers: [{name: job, image: $IMAGE, command: ['true']}]")
			usedOnce.Labels["gocdnext.io/profile"] = "from-values"
			e.succeed(usedOnce)
			load := e.startLoad()
			e.awaitRecords(7)
			var profiles map[string]listed
			e.eventually(func(c *assert.CollectT) {
				profiles = e.list(filepath.Join(first, "bin"))
				assert.NotEmpty(c, profiles["from-values"].LastUse)
			})
			stored := e.stored()
			require.Len(t, stored, 7+3, "the records, the CA, the history's key and one copy")

			e.shell(dist, "", "helm upgrade podtailor podtailor-"+e.version()+".tgz -n podtailor-system --wait "+flags)
			e.eventually(func(c *assert.CollectT) {
				replicas := e.replicas()
				require.Len(c, replicas, 2)
				for _, replica := range replicas {
					assert.Contains(c, replica.Spec.Containers[0].Image, distImage)
				}
			})
			load.requireNoFailure()

			after := e.runKeptJob()
			assert.Equal(t, before.Annotations["gocdnext.io/applied"], after.Annotations["gocdnext.io/applied"])
			assert.Equal(t, before.Spec.Containers[0].Env, after.Spec.Containers[0].Env)
			listedNow := e.list(dist)
			assert.Len(t, listedNow, 4)
			for name, profile := range profiles {
				assert.Equal(t, profile.Revision, listedNow[name].Revision, name)
			}
			assert.Equal(t, profiles["from-values"].LastUse, listedNow["from-values"].LastUse)
			// Once this edit is recorded, so is anything that the new version made of the old records.
			e.apply(fmt.Sprintf(listOf, "[{name: edited, max_mem: 3Gi}]"))
			e.awaitRecords(8)
			assert.Subset(t, e.stored(), stored)
			history := e.shell(
				dist,
				dist,
				"podtailor history edited; podtailor history kept; podtailor history deleted",
			)
			assert.Regexp(
				t,
				`(?s)max_mem: 1Gi -> 2Gi\n#3 [^\n]* by admin [^\n]*\n +max_mem: 2Gi -> 3Gi\n#1 .*runner_profile.delete`,
				history,
			)
			assert.NotContains(t, history, "gap")
			assert.Contains(
				t,
				e.shell(dist, dist, "podtailor doctor; podtailor explain "+e.ns+"/"+before.Name),
				"default_mem_limit",
			)
			e.awaitRecords(8)
			e.uninstall()
		})
	}

	t.Run("a second build gives the same bytes", func(t *testing.T) {
		again, _ := on(t, outer.Node).unpackDist()
		assert.Equal(t, outer.shell(dist, "", "cat checksums.txt"), outer.shell(again, "", "cat checksums.txt"))
	})
	t.Run("the CLI's image has a shell for a pull request's check", func(t *testing.T) {
		e := on(t, outer.Node)
		pod := testkit.Object[corev1.Pod](
			t,
			`{metadata: {name: check, namespace: `+e.ns+`}, spec: {restartPolicy: Never, containers: [{name: job, image: "`+distCLIImage+":"+e.version()+`",
			command: [sh, -ec, 'mkdir /tmp/p; cd /tmp/p; echo name: a > a.yaml; podtailor lint . | grep profile; id -u']}]}}`,
		)
		assert.Equal(
			t,
			[]string{"1 profile: 0 errors, 0 warnings", "65532", ""},
			strings.Split(e.output(e.succeed(pod), "job"), "\n"),
		)
	})
}
