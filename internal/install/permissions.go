package install

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/manager"
	"github.com/slipway-dev/slipway/internal/podconfig"
)

// maxConcurrentReviews limits how many SubjectAccessReviews are in flight at once.
const maxConcurrentReviews = 8

// chartPermissions returns each RBAC permission that the chart grants to a manager with the given modules.
func chartPermissions(ctx context.Context, namespace string, modules []string) ([]authorizationv1.ResourceAttributes, error) {
	modulesValue := make([]any, len(modules))
	for i, name := range modules {
		modulesValue[i] = name
	}
	objects, err := Render(ctx, namespace, Values{"modules": modulesValue})
	if err != nil {
		return nil, err
	}

	var permissions []authorizationv1.ResourceAttributes
	for _, obj := range objects {
		if !strings.HasSuffix(obj.GetKind(), "Role") || obj.GetName() == podconfig.SecretsRole {
			continue
		}
		var role rbacv1.Role // A ClusterRole decodes as a Role without a namespace.
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &role); err != nil {
			return nil, err
		}
		for _, rule := range role.Rules {
			for _, permission := range expandRule(rule, role.Namespace) {
				if !slices.Contains(permissions, permission) {
					permissions = append(permissions, permission)
				}
			}
		}
	}
	return permissions, nil
}

// expandRule returns one permission for each combination of API group, resource, name and verb in an RBAC rule.
func expandRule(rule rbacv1.PolicyRule, namespace string) []authorizationv1.ResourceAttributes {
	names := rule.ResourceNames
	if len(names) == 0 {
		names = []string{""}
	}

	var permissions []authorizationv1.ResourceAttributes
	for _, group := range rule.APIGroups {
		for _, resourcePath := range rule.Resources {
			resource, subresource, _ := strings.Cut(resourcePath, "/")
			for _, name := range names {
				for _, verb := range rule.Verbs {
					permissions = append(permissions, authorizationv1.ResourceAttributes{
						Namespace: namespace, Name: name,
						Group: group, Resource: resource, Subresource: subresource,
						Verb: verb,
					})
				}
			}
		}
	}
	return permissions
}

// findMissingPermissions describes each permission that the chart would grant to an installation's managers, and that they do not have.
func (in Installer) findMissingPermissions(ctx context.Context, installation manager.Installation) ([]string, error) {
	permissions, err := chartPermissions(ctx, installation.Namespace, installation.Modules)
	if err != nil {
		return nil, err
	}

	missing := make([]string, len(permissions))
	var reviews errgroup.Group
	reviews.SetLimit(maxConcurrentReviews)
	for i, permission := range permissions {
		reviews.Go(func() error {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               installation.Username,
				Groups:             installation.Groups,
				ResourceAttributes: &permission,
			}}
			err := in.Create(ctx, review)
			if !review.Status.Allowed {
				missing[i] = describePermission(permission)
			}
			return err
		})
	}
	err = reviews.Wait()
	return slices.DeleteFunc(missing, func(description string) bool { return description == "" }), err
}

// describePermission returns a text such as "patch deployments.apps/scale web".
func describePermission(permission authorizationv1.ResourceAttributes) string {
	resource := schema.GroupResource{Group: permission.Group, Resource: permission.Resource}.String()
	return strings.TrimSpace(fmt.Sprintf("%s %s %s", permission.Verb, path.Join(resource, permission.Subresource), permission.Name))
}

// checkPermissions checks that the managers have the RBAC permissions that their modules need.
func (in Installer) checkPermissions(ctx context.Context, f *findings, installation manager.Installation) error {
	missing, err := in.findMissingPermissions(ctx, installation)
	if err != nil {
		return err
	}
	if len(missing) == 0 {
		f.addf(permissionsCheck, OK, "%s has all RBAC permissions that its modules need", installation.Username)
		return nil
	}

	const maxExamples = 5
	examples := strings.Join(missing[:min(len(missing), maxExamples)], ", ")
	// The list of permissions comes from this command's chart, and another version's managers may need fewer.
	if installation.Version != manager.Version() {
		f.addf(permissionsCheck, Warning, "%s lacks %d RBAC permissions that version %s needs, such as to %s",
			installation.Username, len(missing), manager.Version(), examples)
		return nil
	}
	f.addf(permissionsCheck, Problem, "%s lacks %d of its RBAC permissions, such as to %s: apply the chart again",
		installation.Username, len(missing), examples)
	return nil
}
