// Command image builds Slipway's container image with no container engine, and saves or pushes it.
// Run it from the root of a checkout, through `make image` or `make push`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-dev/slipway/internal/ociimage"
)

type options struct {
	tag, archive, arch, version string
	push                        bool
}

func main() {
	var o options
	flag.StringVar(&o.tag, "tag", "", "the image's name and tag")
	flag.StringVar(&o.archive, "archive", "", "the file to save the image in")
	flag.BoolVar(&o.push, "push", false, "push the image, with the credentials of docker login or podman login")
	flag.StringVar(&o.arch, "arch", runtime.GOARCH, "the nodes' architecture; with -push, several with commas between them")
	flag.StringVar(&o.version, "version", "", "the version that the program reports (default: the one that Go derives from Git)")
	flag.Parse()
	if err := run(context.Background(), o); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	tag, err := name.NewTag(o.tag)
	switch {
	case err != nil:
		return fmt.Errorf("-tag %q: use NAME:TAG: %w", o.tag, err)
	case o.push == (o.archive != ""):
		return errors.New("give exactly one of -archive and -push")
	case o.push && !strings.Contains(o.tag, "/"):
		return fmt.Errorf("-tag %q names no repository of yours: use one such as registry.example/team/%[1]s", o.tag)
	case !o.push && strings.Contains(o.arch, ","):
		return fmt.Errorf("-arch %q: an archive holds one architecture", o.arch)
	}
	build := func(arch string) (v1.Image, error) { return ociimage.Slipway(ctx, ".", arch, o.version) }
	if o.push {
		return push(ctx, tag, strings.Split(o.arch, ","), build)
	}
	image, err := build(o.arch)
	if err != nil {
		return err
	}
	return ociimage.Save(o.archive, o.tag, image)
}

// push publishes one image for each architecture under a single tag.
func push(ctx context.Context, tag name.Tag, architectures []string, build func(arch string) (v1.Image, error)) error {
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, arch := range architectures {
		image, err := build(arch)
		if err != nil {
			return err
		}
		platform := &v1.Platform{OS: "linux", Architecture: arch}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	return remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
}
