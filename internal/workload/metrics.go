package workload

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// The webhooks that read from the API server while a native controller waits for their answer.
const replicaSetWebhook, statefulSetWebhook = "replicasets", "statefulset-status"

var admissionReadErrors = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "slipway_admission_read_errors_total", Help: "Writes of a workload's own controller that could not be checked, since a read failed.",
}, []string{"webhook"})

// A series that appears with its first count would hide that count from increase().
func init() {
	admissionReadErrors.WithLabelValues(replicaSetWebhook)
	admissionReadErrors.WithLabelValues(statefulSetWebhook)
}
