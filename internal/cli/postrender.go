package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/postrender"
)

func postRenderCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "post-render FILE...",
		Short: "Add Rollouts to a Helm chart, as Helm's post-renderer",
		Long: `Copy the manifests that Helm has rendered from standard input to standard output, and add the objects in the files.
At least one of those must be a Rollout for a workload of the chart. "helm upgrade --wait" then waits for the release,
and fails if the release is aborted.

Helm 4 runs this command through the plugin in the folder helm-plugin, which is in Slipway's release archives.`,
		Example: "  helm upgrade web example/web --wait --timeout 2h --post-renderer slipway --post-renderer-args rollout.yaml",
		RunE: func(cmd *cobra.Command, files []string) error {
			if len(files) == 0 || slices.Contains(files, "-") {
				return errors.New("name the file with the Rollout, as in --post-renderer-args rollout.yaml")
			}
			added, err := manifest.Read(nil, files...)
			if err != nil {
				return err
			}
			return postrender.AddRollouts(cmd.OutOrStdout(), cmd.InOrStdin(), added)
		},
	}
}
