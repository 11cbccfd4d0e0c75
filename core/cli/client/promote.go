package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/model/revision"
)

// PinStage creates or updates stage and pins it to the revision target. An empty target selects the serving revision;
// with "latest" the stage follows the latest revision across deploys.
func (c *Client) PinStage(ctx context.Context, key types.NamespacedName, stage, target string) (Change, error) {
	return c.editSpec(ctx, key, getFieldManager("stages"), func(function *Function) error {
		pinnedStage := v1alpha2.Stage{Name: stage, Revision: target}
		if target != v1alpha2.LatestRevision {
			record, _, err := c.findPromotableRevision(ctx, function, target)
			if err != nil {
				return err
			}
			pinnedStage.Revision = record.ID
		}
		stages := &function.Spec.Stages
		if index := slices.IndexFunc(*stages, func(s v1alpha2.Stage) bool { return s.Name == stage }); index >= 0 {
			(*stages)[index] = pinnedStage
		} else {
			*stages = append(*stages, pinnedStage)
		}
		return nil
	})
}

// Promote routes percent of the traffic to the revision target. The remainder is routed to the other revision with the
// most traffic or, if there is none, to the previously serving revision. If target is empty or "latest", the percentage
// follows the latest revision across deploys.
func (c *Client) Promote(ctx context.Context, key types.NamespacedName, target string, percent int32) (Change, error) {
	if percent < 0 || percent > 100 {
		return Change{}, fmt.Errorf("percent %d is not between 0 and 100", percent)
	}
	return c.editSpec(ctx, key, getFieldManager("traffic"), func(function *Function) error {
		record, history, err := c.findPromotableRevision(ctx, function, target)
		if err != nil {
			return err
		}
		promotedTarget := v1alpha2.TrafficTarget{Revision: record.ID, Percent: percent}
		if target == "" || target == v1alpha2.LatestRevision {
			promotedTarget.Revision = v1alpha2.LatestRevision
		}
		switch remainderID := selectRemainderRevision(function, history, record.ID); {
		case percent == 100 && promotedTarget.Revision == v1alpha2.LatestRevision:
			function.Spec.Traffic = nil
		case percent == 100:
			function.Spec.Traffic = []v1alpha2.TrafficTarget{promotedTarget}
		case remainderID == "":
			return fmt.Errorf("%s has no other revision to receive the remaining %d%%", function.Name, 100-percent)
		default:
			function.Spec.Traffic = []v1alpha2.TrafficTarget{{Revision: remainderID, Percent: 100 - percent}, promotedTarget}
		}
		return nil
	})
}

func (c *Client) findPromotableRevision(ctx context.Context, function *Function, target string) (revision.Record, revision.History, error) {
	history, err := c.loadHistory(ctx, function)
	if err != nil {
		return revision.Record{}, nil, err
	}
	record, err := findRevision(function, history, cmp.Or(target, v1alpha2.LatestRevision))
	if err == nil && record.Served == 0 {
		err = fmt.Errorf("revision %s has never loaded its handler, so it cannot receive traffic", record.ID)
	}
	return record, history, err
}

func selectRemainderRevision(function *Function, history revision.History, promotedID string) string {
	lastServedRecord, _ := findLastServed(history, promotedID)
	largestTarget := v1alpha2.TrafficTarget{Revision: lastServedRecord.ID}
	for _, target := range function.Status.Traffic {
		if target.Revision = function.resolveRevisionID(target.Revision); target.Revision != promotedID && target.Percent > largestTarget.Percent {
			largestTarget = target
		}
	}
	return largestTarget.Revision
}
