package cli

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	oam "github.com/slipway-dev/slipway/api/oam/v1alpha2"
	"github.com/slipway-dev/slipway/internal/manager"
)

func appStatusCommand(c *cluster) *cobra.Command {
	output := genericclioptions.NewPrintFlags("").WithTypeSetter(manager.Scheme())
	cmd := &cobra.Command{
		Use: "status NAME", Short: "Show an Application's health, its rollout, and what it waits for",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return fmt.Errorf("name one Application: %s NAME", cmd.CommandPath())
			}
			// kubectl prints names as application.core.oam.dev/shop.
			r, err := c.remote(args[0][strings.LastIndexByte(args[0], '/')+1:])
			if err != nil {
				return err
			}
			app, err := r.currentApp(cmd)
			if err != nil {
				return err
			}
			if *output.OutputFormat == "" && *output.TemplatePrinterFlags.TemplateArgument == "" {
				_, err = fmt.Fprint(cmd.OutOrStdout(), describeApp(app))
				return err
			}
			printer, err := output.ToPrinter()
			if err != nil {
				return err
			}
			return printer.PrintObj(app, cmd.OutOrStdout())
		},
	}
	output.AddFlags(cmd)
	return cmd
}

// currentApp returns the Application once its status describes its spec, so that the command can follow a kubectl apply.
func (r *remote) currentApp(cmd *cobra.Command) (*oam.Application, error) {
	for deadline := time.Now().Add(catchUp); ; time.Sleep(50 * time.Millisecond) {
		var app oam.Application
		switch err := r.Get(cmd.Context(), r.key, &app); {
		case apierrors.IsNotFound(err):
			return nil, fmt.Errorf("there is no Application %q in namespace %s: check the name, or choose the namespace with -n", r.key.Name, r.key.Namespace)
		case err != nil:
			return nil, r.explainApps(err)
		case app.Status.ObservedGeneration == app.Generation:
			return &app, nil
		case time.Now().After(deadline):
			cmd.PrintErrln("warning: the status lags behind the latest change: is slipway manager running, with applications in --enable?")
			return &app, nil
		}
	}
}

func describeApp(app *oam.Application) string {
	var text strings.Builder
	w, s := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0), &app.Status
	fmt.Fprintf(w, "Application:\t%s/%s\nStatus:\t%s\n", app.Namespace, app.Name, oneLine(cmp.Or(string(s.Phase), "not yet seen by a manager")))
	if s.LatestRevision != nil {
		fmt.Fprintf(w, "Revision:\t%s\n", oneLine(s.LatestRevision.Name))
	}
	if s.RollingState != "" {
		fmt.Fprintf(w, "Rollout:\t%s\n", oneLine(string(s.RollingState)))
	}
	if s.BatchRollingState != "" {
		fmt.Fprintf(w, "Batch:\t%d, %s\n", s.CurrentBatch, oneLine(string(s.BatchRollingState)))
		fmt.Fprintf(w, "New pods:\t%d of %d, %d ready\n", s.UpgradedReplicas, s.RolloutTargetSize, s.UpgradedReadyReplicas)
	}
	for _, c := range s.Conditions {
		if c.Status != corev1.ConditionTrue || c.Message != "" {
			fmt.Fprintf(w, "%s:\t%s\n", oneLine(c.Type), oneLine(c.Message))
		}
	}
	row := func(component, trait string, h oam.Health) {
		fmt.Fprintf(w, "%s\t%s\t%t\t%s\n", oneLine(component), oneLine(trait), h.Healthy, cmp.Or(oneLine(h.Message), "-"))
	}
	for i, service := range s.Services {
		if i == 0 {
			fmt.Fprint(w, "\nCOMPONENT\tTRAIT\tHEALTHY\tMESSAGE\n")
		}
		row(service.Name, "-", service.Health)
		for _, trait := range service.Traits {
			row(service.Name, trait.Type, trait.Health)
		}
	}
	_ = w.Flush() // a Builder takes every write
	return text.String()
}
