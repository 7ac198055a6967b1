package authz

import (
	"context"
	"errors"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Claim is a right that the author of a stored object must still have when Slipway acts for it.
type Claim struct {
	// Object names the object for a person, as in "ReleasePolicy careful".
	Object string
	Author Author
	Right  Right
}

// deniedError is the error of a claim that is known not to hold.
type deniedError struct{ error }

// IsDenied reports whether an error of Require means that a right is missing. After any other error that is unknown.
func IsDenied(err error) bool {
	_, denied := errors.AsType[deniedError](err)
	return denied
}

// Require returns an error unless every claim holds. An object with no author has no rights. The client must not have a cache.
func Require(ctx context.Context, c client.Writer, claims ...Claim) error {
	for _, claim := range claims {
		if claim.Author.Username == "" {
			return deniedError{fmt.Errorf("%s has no recorded author, and one is needed to %s: change its spec, or create it anew",
				claim.Object, claim.Right)}
		}
		missing, err := Missing(ctx, c, authenticationv1.UserInfo{Username: claim.Author.Username, Groups: claim.Author.Groups}, claim.Right)
		if err != nil {
			return err
		}
		if len(missing) > 0 {
			return deniedError{fmt.Errorf("%s, the author of %s, may not %s: grant that right", claim.Author.Username, claim.Object, claim.Right)}
		}
	}
	return nil
}
