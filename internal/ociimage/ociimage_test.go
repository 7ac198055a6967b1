package ociimage

import (
	"crypto/x509"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"archive/tar"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheSavedImageHasTheProgramAndRootCertificates(t *testing.T) {
	path, built := filepath.Join(t.TempDir(), "dist", "slipway.tar"), must(slipwayImage("arm64", []byte("program")))
	if err := Save(path, "slipway:0.1.0", built); err != nil {
		t.Fatal(err)
	}
	image := must(tarball.ImageFromPath(path, nil))
	if err := validate.Image(image); err != nil {
		t.Fatal(err)
	}
	if platform := must(image.ConfigFile()).Platform().String(); platform != "linux/arm64" {
		t.Errorf("the platform is %s", platform)
	}
	files, content := Files{}, tar.NewReader(mutate.Extract(image))
	for header, err := content.Next(); err == nil; header, err = content.Next() {
		files[header.Name] = must(io.ReadAll(content))
	}
	if string(files["usr/local/bin/slipway"]) != "program" {
		t.Error("the program is missing")
	}
	if !x509.NewCertPool().AppendCertsFromPEM(files["etc/ssl/certs/ca-certificates.crt"]) {
		t.Error("the image has no root certificate")
	}
	if must(must(slipwayImage("arm64", []byte("program"))).Digest()) != must(built.Digest()) {
		t.Error("a second build has another digest")
	}
}

func TestTheDockerfileConfiguresTheSameImage(t *testing.T) {
	config := must(must(slipwayImage("amd64", nil)).ConfigFile()).Config
	lines := strings.Split(string(must(os.ReadFile("../../Dockerfile"))), "\n")
	for _, line := range []string{"USER " + config.User, "ENV " + strings.Join(config.Env, " "), `ENTRYPOINT ["` + config.Entrypoint[0] + `"]`} {
		if !slices.Contains(lines, line) {
			t.Errorf("the Dockerfile lacks %s", line)
		}
	}
}
