// Package authz knows who wrote an object, and what they may do. Slipway acts with its own rights, so it lends none:
// whoever writes an object must be allowed to do by hand what Slipway will do for it.
package authz

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// AuthorAnnotation names the last user to change an object's spec. Admission writes it, over whatever a client sends.
const AuthorAnnotation = "slipway.dev/author"

// Author is the content of the AuthorAnnotation.
type Author struct {
	Username string   `json:"username"`
	Groups   []string `json:"groups,omitempty"`
}

// Stamp returns the AuthorAnnotation for a user.
func Stamp(user authenticationv1.UserInfo) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // a Guard writes the same in CEL
	if err := encoder.Encode(Author{Username: user.Username, Groups: user.Groups}); err != nil {
		panic(err) // strings always marshal
	}
	return strings.TrimSpace(text.String())
}

// AuthorOf returns an object's author. It is zero for an object that is older than Slipway's webhooks.
func AuthorOf(obj metav1.Object) Author {
	var author Author
	if json.Unmarshal([]byte(obj.GetAnnotations()[AuthorAnnotation]), &author) != nil {
		return Author{}
	}
	return author
}

// Right is a verb on an object, or on all objects of a resource in a namespace if Name is empty.
type Right struct {
	Verb            string
	Resource        schema.GroupResource
	Namespace, Name string
}

func (r Right) String() string {
	if r.Name == "" {
		return fmt.Sprintf("%s %s in namespace %s", r.Verb, r.Resource, r.Namespace)
	}
	return fmt.Sprintf("%s %s %q in namespace %s", r.Verb, r.Resource, r.Name, r.Namespace)
}

// Missing returns the rights that a user does not have. The client must not have a cache.
func Missing(ctx context.Context, c client.Writer, user authenticationv1.UserInfo, rights ...Right) ([]Right, error) {
	extra := map[string]authorizationv1.ExtraValue{}
	for key, values := range user.Extra {
		extra[key] = authorizationv1.ExtraValue(values)
	}
	var missing []Right
	for _, right := range rights {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: user.Username, UID: user.UID, Groups: user.Groups, Extra: extra,
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: right.Verb, Group: right.Resource.Group, Resource: right.Resource.Resource, Namespace: right.Namespace, Name: right.Name,
			},
		}}
		if err := c.Create(ctx, review); err != nil {
			return nil, fmt.Errorf("asking whether %s may %s: %w", user.Username, right, err)
		}
		switch status := review.Status; {
		case status.Allowed:
		case status.EvaluationError != "":
			// An authorizer has failed, as one does whose webhook is down. It might have allowed the request.
			return nil, fmt.Errorf("asking whether %s may %s: %s", user.Username, right, status.EvaluationError)
		default:
			missing = append(missing, right)
		}
	}
	return missing, nil
}
