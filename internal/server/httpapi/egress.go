package httpapi

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host/netpolicy"
	"cubby/internal/network/egress"
)

// egressHandlers serves a sandbox's network policy, proxy and egress log.
type egressHandlers struct {
	network *netpolicy.Service
	views   sandboxViews
}

func (h egressHandlers) addRoutes(api *routeTable) {
	handle(api, route{
		pattern: "PUT /v1/sandboxes/{id}/network", id: "setNetwork", resource: aSandbox(fleet.NoWake),
		summary: "Replace a sandbox's policy at once, for open connections too",
	}, h.setNetwork)
	handle(api, route{
		pattern: "PUT /v1/sandboxes/{id}/proxy", id: "setProxy", resource: aSandbox(fleet.NoWake),
		summary: "Replace a sandbox's proxy, and cut its open connections",
	}, h.setProxy)
	handle(api, route{
		pattern: "GET /v1/sandboxes/{id}/egress", id: "listEgress", resource: aSandbox(fleet.RecordOnly),
		summary: "List the gateway's latest verdicts, up to a day after the sandbox's end",
	}, h.listEgress)
	handle(api, route{
		pattern: "GET /v1/sandboxes/{id}/egress/suggestion", id: "suggestNetwork",
		resource: aSandbox(fleet.RecordOnly),
		summary:  "Give a policy that allows just what the sandbox has connected to",
	}, h.suggestNetwork)
}

// proxyInEitherForm describes client.Proxy, which keeps clear of huma.
type proxyInEitherForm struct{}

// Schema implements huma.SchemaProvider.
func (proxyInEitherForm) Schema(huma.Registry) *huma.Schema {
	text := func() *huma.Schema { return &huma.Schema{Type: huma.TypeString} }
	return &huma.Schema{
		Description: "An HTTP or SOCKS5 proxy: a URL such as http://user:password@proxy.example:3128, " +
			"or its parts. `none` drops an inherited one. Its login is never returned.",
		AnyOf: []*huma.Schema{text(), {
			Type: huma.TypeObject, Required: []string{"server"}, AdditionalProperties: false,
			Properties: map[string]*huma.Schema{"server": text(), "username": text(), "password": text()},
		}},
	}
}

func (h egressHandlers) setNetwork(ctx context.Context, key core.Key, in *struct {
	InSandbox
	Body client.Network
},
) (*body[client.Network], error) {
	network, err := h.network.SetNetwork(ctx, key.Tenant, in.ID, core.Network(in.Body))
	return reply(client.Network(network), err)
}

func (h egressHandlers) setProxy(ctx context.Context, key core.Key, in *struct {
	InSandbox
	Body client.Proxy
},
) (*body[client.Sandbox], error) {
	if err := h.network.SetProxy(ctx, key.Tenant, in.ID, egress.ProxyRequest(in.Body)); err != nil {
		return nil, err
	}
	return h.views.getSandbox(ctx, key, &in.InSandbox)
}

func showEgress(e core.Egress) client.Egress {
	return client.Egress{
		Time: e.Time, Host: e.Host, Port: e.Port, Allowed: e.Allowed, Reason: e.Reason, BytesIn: e.BytesIn,
		BytesOut: e.BytesOut,
	}
}

func (h egressHandlers) listEgress(ctx context.Context, key core.Key, in *InSandbox) (*body[[]client.Egress], error) {
	entries, err := h.network.Log(ctx, key.Tenant, in.ID)
	if err != nil {
		return nil, err
	}
	policies, err := h.network.Policies(ctx, key.Tenant, in.ID)
	if err != nil {
		return nil, err
	}
	shown, advisor := convertAll(entries, showEgress), policies.Advisor()
	for i := range entries {
		shown[i].Remedy = advisor.Remedy(entries[i : i+1])
	}
	return reply(shown, nil)
}

func (h egressHandlers) suggestNetwork(
	ctx context.Context, key core.Key, in *InSandbox,
) (*body[client.Network], error) {
	network, err := h.network.Suggest(ctx, key.Tenant, in.ID)
	return reply(client.Network(network), err)
}
