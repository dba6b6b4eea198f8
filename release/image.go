package main

import (
	"encoding/json"
	"maps"
	"slices"
	"testing/fstest"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/podtailor/podtailor/e2e/tools"
)

// imageUser is the user and group that the images run as. The Dockerfile has the same.
const imageUser = "65532:65532"

// layout is an OCI image layout.
type layout fstest.MapFS

func (l layout) add(mediaType string, data []byte) oci.Descriptor {
	blob := oci.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
	l[oci.ImageBlobsDir+"/sha256/"+blob.Digest.Encoded()] = &fstest.MapFile{Data: data, Mode: 0o644}
	return blob
}

func encoded[T oci.Image | oci.Manifest | oci.Index | oci.ImageLayout](document T) []byte {
	data, _ := json.Marshal(document) // These types always encode.
	return data
}

// addImage adds a multi-platform image, as an OCI archive. roots holds the files of its one layer, by architecture.
func (r *release) addImage(name, entrypoint string, roots map[string]fstest.MapFS) (err error) {
	version2 := specs.Versioned{SchemaVersion: 2}
	l := layout{}
	index := oci.Index{Versioned: version2, MediaType: oci.MediaTypeImageIndex}
	for _, arch := range slices.Sorted(maps.Keys(roots)) {
		files, err := tools.Tar(roots[arch])
		if err != nil {
			return err
		}
		layer, err := gzipped(files)
		if err != nil {
			return err
		}
		config := oci.Image{
			Platform: oci.Platform{OS: "linux", Architecture: arch},
			RootFS:   oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{digest.FromBytes(files)}},
			Config: oci.ImageConfig{
				User:       imageUser,
				Entrypoint: []string{entrypoint},
				Env:        []string{"PATH=/bin"},
				Labels: map[string]string{
					oci.AnnotationTitle: name, oci.AnnotationVersion: r.version, oci.AnnotationSource: homepage,
				},
			},
		}
		configBlob := l.add(oci.MediaTypeImageConfig, encoded(config))
		layerBlob := l.add(oci.MediaTypeImageLayerGzip, layer)
		manifest := l.add(oci.MediaTypeImageManifest, encoded(oci.Manifest{
			Versioned: version2,
			MediaType: oci.MediaTypeImageManifest,
			Config:    configBlob,
			Layers:    []oci.Descriptor{layerBlob},
		}))
		manifest.Platform = &config.Platform
		index.Manifests = append(index.Manifests, manifest)
	}
	tagged := l.add(oci.MediaTypeImageIndex, encoded(index))
	tagged.Annotations = map[string]string{oci.AnnotationRefName: r.version}
	index.Manifests = []oci.Descriptor{tagged}
	l[oci.ImageIndexFile] = &fstest.MapFile{Data: encoded(index), Mode: 0o644}
	l[oci.ImageLayoutFile] = &fstest.MapFile{
		Data: encoded(oci.ImageLayout{Version: oci.ImageLayoutVersion}),
		Mode: 0o644,
	}
	r.files[name+"_"+r.version+"_image.tar"], err = tools.Tar(fstest.MapFS(l))
	return err
}
