package ociimage

import (
	"context"
	"encoding/pem"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const versionVariable = "github.com/slipway-dev/slipway/internal/manager.released"

// Slipway builds the image of the managers and the node agent from the checkout in dir.
// With no version, the program reports the one that Go derives from Git.
func Slipway(ctx context.Context, dir, arch, version string) (v1.Image, error) {
	program, err := Compile(ctx, dir, "./cmd/slipway", arch, "-X", versionVariable+"="+version)
	if err != nil {
		return nil, err
	}
	return slipwayImage(arch, program)
}

func slipwayImage(arch string, program []byte) (v1.Image, error) {
	return New(arch, Files{"/usr/local/bin/slipway": program, "/etc/ssl/certs/ca-certificates.crt": rootCertificates()}, v1.Config{
		Entrypoint: []string{"slipway"}, Env: []string{"PATH=/usr/local/bin", "HOME=/tmp"}, User: NonRoot,
	})
}

// rootCertificates returns Mozilla's roots, so that the image does not inherit what the build machine trusts.
// It leaves out the roots that are trusted only with a constraint, which a PEM file cannot express.
func rootCertificates() []byte {
	var text []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
