package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// ReleasedCommit is the released version whose stored objects every later version must open.
const ReleasedCommit = "d4afa400b7f86aad74d97b28623ca44fcf9adbd0"

// ReleasedSource returns a folder with the source of ReleasedCommit. It extracts it from Git into the user's cache folder, once.
func ReleasedSource() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "slipway", "released-"+ReleasedCommit)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(dir), "extracting-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	archive, source := filepath.Join(scratch, "source.tar"), filepath.Join(scratch, "source")
	// In a subfolder, git archive would take only that folder.
	if err := run(Root, "git", "archive", "--prefix=source/", "--output", archive, ReleasedCommit); err != nil {
		return "", fmt.Errorf("the checkout needs its Git history (git fetch --unshallow): %w", err)
	}
	if err := run(scratch, "tar", "-xf", archive); err != nil {
		return "", err
	}
	// The folder appears whole or not at all. Another test process may have been first.
	if err := os.Rename(source, dir); err != nil && !errors.Is(err, os.ErrExist) {
		return "", err
	}
	return dir, nil
}

// ReleasedBinary returns the slipway command of ReleasedCommit, which it builds on first use.
func ReleasedBinary() (string, error) {
	dir, err := ReleasedSource()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, "bin", "slipway")
	return binary, run(dir, "go", "build", "-buildvcs=false",
		"-ldflags=-s -w -X github.com/slipway-dev/slipway/internal/manager.released=released", "-o", binary, "./cmd/slipway")
}

func run(dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, output)
	}
	return nil
}
