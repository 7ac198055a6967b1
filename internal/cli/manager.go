package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/manager"
	"github.com/slipway-dev/slipway/internal/timers"
)

func managerCommand(c *cluster, t timers.Timers) *cobra.Command {
	options := manager.Defaults()
	options.Timers = t
	var verbosity int
	format := &oneOf{[]string{"text", "json"}, "text"}
	cmd := &cobra.Command{
		Use:   "manager",
		Short: "Run the controllers and webhooks",
		Long: "Run the controllers and webhooks. The manager installs its CRDs, policies, webhooks and certificates itself.\n" +
			"Here --namespace is the manager's own namespace (default " + manager.DefaultNamespace + ").",
		Example: "  slipway manager --local --kubeconfig FILE",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := c.kubeconfig()
			if err != nil {
				return err
			}
			options.Namespace = cmp.Or(*c.flags.Namespace, manager.DefaultNamespace)
			return manager.Run(logTo(cmd.Context(), cmd.ErrOrStderr(), verbosity, format.value), config, options)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&options.Local, "local", false, "Run beside a control plane on this host, on loopback only")
	flags.StringSliceVar(&options.Enable, "enable", options.Enable, "Modules to run, from: "+strings.Join(manager.Modules, ", "))
	flags.StringSliceVar(&options.WatchNamespaces, "watch-namespaces", nil, "The only namespaces to serve (default all)")
	flags.StringVar(&options.HealthAddress, "health-address", "", "Where /healthz, /readyz and /metrics listen (default :8081, with --local 127.0.0.1:8081)")
	flags.StringVar(&options.WebhookAddress, "webhook-address", "", "Where the webhooks listen (default :9443, with --local a free port of 127.0.0.1)")
	flags.StringVar(&options.AdvertiseAddress, "advertise-address", "", "With --local: where the API server calls the webhooks, if a proxy stands before several managers")
	rolloutFlags(flags, &options.Rollouts)
	definitionsFlag(flags, &options.DefinitionsNamespace)
	upgradeFlags(flags, &options.Upgrades)
	flags.Var(format, "log-format", "Logs as text, in keys and values, or as json")
	flags.IntVarP(&verbosity, "v", "v", 0, "Log level: 1 adds every action")
	return cmd
}
