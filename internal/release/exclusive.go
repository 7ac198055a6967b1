package release

// exclusiveResizes returns the moves of a target whose revisions must not overlap.
// All other groups are emptied at once, and the goal's group gets its pods when theirs are gone.
func exclusiveResizes(t Target, g Goal) []Resize {
	if g.New > 0 && g.New < g.Total {
		return nil // the goal needs two revisions at once
	}
	wanted := Resize{Role: RoleNew, Group: t.New.Name, From: t.New.Want, To: g.Total}
	group, other, otherRole := t.New, t.Stable, RoleStable
	if g.New == 0 {
		wanted = Resize{Role: RoleStable, Group: t.Stable.Name, From: t.Stable.Want, To: g.Total}
		group, other, otherRole = t.Stable, t.New, RoleNew
	}

	var moves []Resize
	othersGone := true
	empty := func(role Role, group Group) {
		othersGone = othersGone && size(group) == 0 && !group.Pending
		if group.Want > 0 && !group.Pending {
			moves = append(moves, Resize{Role: role, Group: group.Name, From: group.Want})
		}
	}
	empty(otherRole, other)
	for _, superseded := range t.Superseded {
		empty(RoleSuperseded, superseded)
	}
	if othersGone && wanted.From != wanted.To && canGrow(group) {
		moves = append(moves, wanted)
	}
	return moves
}
