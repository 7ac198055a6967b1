package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/slipway-dev/slipway/internal/install"
	"github.com/slipway-dev/slipway/internal/manager"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/rolloutctl"
)

// uninstallPoliciesHelp explains the values of --releases. It appears in the help and in the interactive prompt.
const uninstallPoliciesHelp = `  wait       wait until the releases have finished
  promote    skip their remaining steps, and wait until they have finished
  rollback   restore their stable pod templates, and wait until they have rolled back
  hand-back  restore the workloads' update settings and routes at once, without draining pods;
             Kubernetes then rolls out the current templates without steps
  refuse     do not uninstall
`

type uninstallOptions struct {
	// policy is the value of --releases. It is empty if the flag was not given.
	policy   enumFlag
	ship     bool
	fromHelm bool
}

func uninstallCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Undo Slipway's changes to workloads and routes, and remove Slipway",
		Long: `Undo Slipway's changes to workloads and routes, and remove Slipway from the cluster. The CRDs and your custom resources
are kept. It is safe to run the command again.

If releases are in progress, the command asks what to do with them. Without a terminal it refuses to uninstall.
Use --releases to answer in advance:

` + uninstallPoliciesHelp,
		Args: cobra.NoArgs,
	}
	var options uninstallOptions
	for _, choice := range install.UninstallPolicies {
		options.policy.choices = append(options.policy.choices, string(choice))
	}
	flags := cmd.Flags()
	flags.Var(&options.policy, "releases", "What to do with releases in progress: "+strings.Join(options.policy.choices, ", "))
	flags.BoolVar(&options.ship, "ship", false, "With --releases hand-back: also let Kubernetes roll out revisions that were aborted")
	flags.BoolVar(&options.fromHelm, "from-helm", false,
		"Used by the Helm chart's uninstall hook: need only the manager's permissions, and leave the chart's objects for Helm to delete")
	timeout := flags.Duration("timeout", time.Hour, "How long to wait for the releases to finish and for the manager pods to stop")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.runWithInstaller(cmd, *timeout, func(installer install.Installer) error {
			return runUninstall(cmd, c, installer, options)
		})
	}
	return cmd
}

func runUninstall(cmd *cobra.Command, c *cluster, installer install.Installer, options uninstallOptions) error {
	ctx := cmd.Context()
	installation, _, err := manager.ReadInstallation(ctx, installer)
	if err != nil {
		return err
	}
	if installation != nil {
		if *c.flags.Namespace != "" && installation.Namespace != installer.Namespace {
			return fmt.Errorf("the cluster has Slipway in namespace %s: name that with -n, or leave -n out", installation.Namespace)
		}
		installer.Namespace = installation.Namespace
	}
	installer.UsesManagerRoles = options.fromHelm

	helmRelease, err := installer.HelmRelease(ctx)
	if err != nil {
		return err
	}
	inventory, err := installer.ReadInventory(ctx)
	if err != nil {
		return err
	}

	uninstallPolicy := install.UninstallPolicy(options.policy.value)
	if uninstallPolicy == "" {
		uninstallPolicy = promptForPolicy(cmd, inventory.Releases)
	}
	if err := uninstallPolicy.CheckApplicable(inventory.Releases, options.ship); err != nil {
		return err
	}
	if err := finishReleases(cmd, c, installer, inventory.Releases, uninstallPolicy); err != nil {
		return err
	}
	if err := installer.Uninstall(ctx, uninstallPolicy, options.ship); err != nil {
		return err
	}

	installer.Printf("Slipway is removed. Its CRDs, your custom resources, namespace %s and the admission policies "+
		"that protect the author annotation are kept.", installer.Namespace)
	if options.fromHelm {
		return nil
	}
	return printRemainingCleanup(ctx, installer, helmRelease)
}

// printRemainingCleanup tells the user how to delete the chart's objects, if Helm or another tool applied them.
func printRemainingCleanup(ctx context.Context, installer install.Installer, helmRelease string) error {
	objectsRemain, err := installer.HasManagerDeployment(ctx)
	if helmRelease != "" {
		installer.Printf("Helm still has the chart's objects: helm uninstall %s -n %s", helmRelease, installer.Namespace)
	} else if objectsRemain {
		installer.Printf("The chart's objects, including its RBAC roles, were applied by another tool: delete them with that tool.")
	}
	return err
}

// promptForPolicy asks the user what to do with the releases in progress, until the answer is valid.
// It returns install.PolicyRefuse if there are no releases, if there is no terminal, at the end of the input, and on Ctrl-C.
func promptForPolicy(cmd *cobra.Command, releases install.Releases) install.UninstallPolicy {
	if len(releases) == 0 || !term.IsTerminal(int(os.Stdin.Fd())) {
		return install.PolicyRefuse
	}
	cmd.PrintErrf("These releases are in progress: %s.\n\n%s\n", oneLine(releases.String()), uninstallPoliciesHelp)

	// Read in a goroutine, because a read from standard input cannot be canceled.
	answers := make(chan install.UninstallPolicy, 1)
	go func() {
		defer close(answers)
		lines := bufio.NewScanner(cmd.InOrStdin())
		for {
			cmd.PrintErr("What becomes of them? ")
			if !lines.Scan() {
				return
			}
			if answer := install.UninstallPolicy(strings.TrimSpace(lines.Text())); slices.Contains(install.UninstallPolicies, answer) {
				answers <- answer
				return
			}
		}
	}()
	select {
	case answer := <-answers:
		return cmp.Or(answer, install.PolicyRefuse)
	case <-cmd.Context().Done():
		return install.PolicyRefuse
	}
}

// finishReleases carries out the user's choice for --releases. It promotes or rolls back each Rollout if that was chosen, and then waits
// until all releases have finished.
// For "hand-back" it does nothing, because Installer.Uninstall then restores the workloads without waiting for their releases.
func finishReleases(
	cmd *cobra.Command, c *cluster, installer install.Installer, releases install.Releases, choice install.UninstallPolicy,
) error {
	if choice == install.PolicyRelinquish || len(releases) == 0 {
		return nil
	}
	kube, err := c.newClient()
	if err != nil {
		return err
	}

	for _, inProgress := range releases {
		if inProgress.Kind != "Rollout" || choice == install.PolicyWait {
			continue
		}
		target := rolloutClient{apiClient: kube, rolloutKey: inProgress.ObjectKey}
		ro, err := target.getSyncedRollout(cmd)
		if errors.Is(err, errRolloutNotFound) {
			return fmt.Errorf("%s is gone, and its workload is still held: "+
				"apply the stable template, or use --releases hand-back", inProgress)
		}
		if err != nil {
			return err
		}

		phase := rolloutctl.Phase(ro)
		canRollBack := phase != release.PhaseIdle && phase != release.PhaseReverting && phase != release.PhaseRelinquishing
		switch {
		case choice == install.PolicyPromote && phase == release.PhaseStepping:
			err = runPromote(cmd, target)
		case choice == install.PolicyRollback && canRollBack:
			err = rollBackWithoutSteps(cmd, target)
		}
		if err != nil {
			return err
		}
	}
	return installer.WaitForReleases(cmd.Context())
}

// rollBackWithoutSteps runs "slipway undo", and then "slipway promote" if the Rollout is still running steps.
// Steps still run if the Rollout has the annotation rollback-in-batch, or if the template being released was already the stable template.
func rollBackWithoutSteps(cmd *cobra.Command, kube rolloutClient) error {
	if err := runUndo(cmd, kube, ""); err != nil {
		return err
	}
	ro, err := kube.getSyncedRollout(cmd)
	if err != nil || rolloutctl.Phase(ro) != release.PhaseStepping {
		return err
	}
	return runPromote(cmd, kube)
}
