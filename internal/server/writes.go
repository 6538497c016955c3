package server

import (
	"context"
	"log/slog"

	"cubby/internal/core"
	"cubby/internal/server/httpapi"
	"cubby/internal/server/recording"
	"cubby/internal/server/webhook"
)

// writeObserver puts writes on the recordings' timelines, and tells tenants' webhooks of approvals.
type writeObserver struct {
	recorder *recording.Recorder
	webhooks *webhook.Sender
	logger   *slog.Logger
}

func (o writeObserver) Recorded(sandboxID string, write core.Write) {
	o.recorder.Wrote(sandboxID, write)
}

func (o writeObserver) Asked(approval core.Approval) { o.Answered(approval, "") }

func (o writeObserver) Answered(approval core.Approval, outcome core.ApprovalOutcome) {
	err := o.webhooks.TellOfApproval(context.Background(), approval.Tenant, httpapi.ShowApproval(approval), outcome)
	if err != nil {
		o.logger.Error("could not queue an approval's webhook", "sandbox", approval.SandboxID, "error", err)
	}
}
