package manager

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

func TestAReplicaRegistersOnlyIfItKnowsThatNoOtherHas(t *testing.T) {
	own, newer := Installation{Version: "v1"}, Installation{Version: "v2"}
	const unreadable = ""
	for title, c := range map[string]struct {
		// reads has the annotation as each pass reads it. The passes are yieldTime apart.
		reads     []string
		registers bool
	}{
		"its own":                               {[]string{own.String()}, true},
		"a damaged one":                         {[]string{"{"}, true},
		"another replica's":                     {[]string{newer.String()}, false},
		"another's that has stayed":             {[]string{newer.String(), newer.String()}, true},
		"a failed read":                         {[]string{unreadable}, false},
		"another's, after a time without reads": {[]string{unreadable, unreadable, newer.String()}, false},
	} {
		var annotation string
		registers := false
		get := func(_ context.Context, _ client.WithWatch, _ client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
			hooks, isHooks := obj.(*admissionv1.MutatingWebhookConfiguration)
			switch {
			case !isHooks:
				registers = true
				return errors.New("registering begins with this read")
			case annotation == unreadable:
				return io.ErrUnexpectedEOF
			}
			hooks.Annotations = map[string]string{installationAnnotation: annotation}
			return nil
		}
		i, now := &installer{client: interceptor.NewClient(nil, interceptor.Funcs{Get: get}), about: own}, time.Now()
		for _, annotation = range c.reads {
			if err := i.maintainOnce(t.Context(), now); annotation == unreadable && !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%s: the failed read gave %v", title, err)
			}
			now = now.Add(yieldTime)
		}
		if registers != c.registers {
			t.Errorf("%s: registers is %t", title, registers)
		}
	}
}
