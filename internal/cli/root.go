// Package cli is the slipway command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"unicode"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway-dev/slipway/internal/manager"
	"github.com/slipway-dev/slipway/internal/timers"
)

// Main runs the command line and returns the exit code. The timers are for its manager.
func Main(t timers.Timers) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	if err := newRoot(filepath.Base(os.Args[0]), t).ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "error:", oneLine(err.Error()))
		if own, ok := errors.AsType[exitError](err); ok {
			return own.code
		}
		return 1
	}
	return 0
}

// exitError is an error with an exit code other than 1.
type exitError struct {
	error
	code int
}

func newRoot(invokedAs string, t timers.Timers) *cobra.Command {
	root := &cobra.Command{
		Use:           "slipway",
		Short:         "Release Kubernetes workloads step by step",
		SilenceErrors: true, SilenceUsage: true,
	}
	if strings.HasPrefix(invokedAs, "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl slipway"}
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see %s --help", err, cmd.CommandPath())
	})
	c := newCluster()
	c.flags.AddFlags(root.PersistentFlags())
	root.AddCommand(demoCommand(), managerCommand(c, t), releaseHoldCommand(c), budgetCommand(c), versionCommand())
	root.AddCommand(installCommand(c), uninstallCommand(c), doctorCommand(c))
	root.AddCommand(releaseCommands(c)...)
	root.AddCommand(dashboardCommand(c))
	root.AddCommand(appCommand(c), upgradeCommand(c), nodeAgentCommand())
	return root
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print Slipway's version", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "slipway %s %s %s/%s\n", manager.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}

// logTo sends all logs, the libraries' too, to a writer.
func logTo(ctx context.Context, w io.Writer, verbosity int, format string) context.Context {
	options := &slog.HandlerOptions{Level: slog.Level(-verbosity)}
	logger := logr.FromSlogHandler(slog.NewTextHandler(w, options))
	if format == "json" {
		logger = logr.FromSlogHandler(slog.NewJSONHandler(w, options))
	}
	ctrllog.SetLogger(logger)
	klog.SetLogger(logger)
	return logr.NewContext(ctx, logger)
}

// oneLine keeps text from a cluster from breaking lines or steering the terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}
