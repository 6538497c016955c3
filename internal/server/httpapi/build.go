package httpapi

import (
	"encoding/json"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/host/template"
	"cubby/internal/machine/image/oci"
)

func buildForm(api *routeTable) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{"multipart/form-data": {
		Schema: &huma.Schema{Type: "object", Required: []string{"spec"}, Properties: map[string]*huma.Schema{
			"spec":  schemaOf[client.TemplateSpec](api),
			"files": {Type: "string", Format: "binary", Description: "A tar archive, unpacked at the guest's root."},
			"image": {Type: "string", Format: "binary", Description: "An image tarball to start from."},
		}},
		Encoding: map[string]*huma.Encoding{"spec": {ContentType: "application/json"}},
	}}
}

// buildTemplate streams the parts to disk; huma's own form handling would hold them in memory or /tmp.
func (h templateHandlers) buildTemplate(w http.ResponseWriter, r *http.Request, key core.Key, _ *none) (err error) {
	parts, err := r.MultipartReader()
	if err != nil && isPandaStackBuild(r.Body) {
		return errPandaStackBuild
	}
	if err != nil {
		return core.Errorf(core.CodeInvalid,
			"the body must be multipart/form-data, with the parts spec, and optionally files and image")
	}
	spec, err := readSpec(parts, h.schemas)
	if err != nil {
		return err
	}
	tenant, err := h.store.Tenants.Get(r.Context(), key.Tenant)
	if err != nil {
		return err
	}
	upload, err := h.templates.NewUpload(key.Tenant)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, upload.Close()) }()
	if err := saveParts(parts, upload, map[string]*string{"files": &spec.Files, "image": &spec.ImageTarball}); err != nil {
		return err
	}
	job, err := h.templates.Build(r.Context(), tenant, spec, upload)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusAccepted, showJob(job))
}

// readSpec checks the first part before any large one is taken.
func readSpec(parts *multipart.Reader, schemas huma.Registry) (template.Spec, error) {
	part, err := parts.NextPart()
	if err == nil && part.FormName() == pandaStackBuildField {
		return template.Spec{}, errPandaStackBuild
	}
	if err != nil || part.FormName() != "spec" {
		return template.Spec{}, core.Errorf(core.CodeInvalid, "the first part must be spec, in JSON")
	}
	text, err := io.ReadAll(io.LimitReader(part, maxBody+1))
	if len(text) > maxBody {
		return template.Spec{}, core.Errorf(core.CodeTooLarge, "spec is over %d bytes", maxBody)
	}
	var loose any
	if err == nil {
		err = json.Unmarshal(text, &loose)
	}
	if err != nil {
		return template.Spec{}, core.Errorf(core.CodeInvalid, "spec is not valid JSON: %v", err)
	}
	var problems huma.ValidateResult
	schema := schemas.Schema(reflect.TypeFor[client.TemplateSpec](), true, "")
	path := huma.NewPathBuffer([]byte("spec"), len("spec"))
	huma.Validate(schemas, schema, path, huma.ModeWriteToServer, loose, &problems)
	var given client.TemplateSpec
	if len(problems.Errors) == 0 {
		err = json.Unmarshal(text, &given)
	}
	if err != nil || len(problems.Errors) > 0 {
		return template.Spec{}, core.Errorf(core.CodeInvalid,
			"%v", requestFailure(http.StatusBadRequest, "", append(problems.Errors, err)...))
	}
	spec := template.Spec{
		Name: given.Name, Base: given.Base, Image: given.Image, RegistryAuth: (*oci.Auth)(given.RegistryAuth),
		Browser: core.Browser(given.Browser), Size: core.Size{CPU: given.CPU, MemoryMB: given.MemoryMB, DiskMB: given.DiskMB},
		Env: given.Env, Packages: given.Packages, Run: given.Run, Network: networkFrom(given.Network),
	}
	return spec, spec.Validate()
}

func saveParts(parts *multipart.Reader, upload *template.Upload, paths map[string]*string) error {
	for {
		part, err := parts.NextPart()
		// A cut body gives an error that wraps io.EOF; only the bare one is the form's end.
		if err == io.EOF { //nolint:errorlint // as above
			return nil
		}
		if err != nil {
			return errCutForm
		}
		path, known := paths[part.FormName()]
		if !known || *path != "" {
			return core.Errorf(core.CodeInvalid,
				"part %.40q is unknown or repeated; after spec come only files and image", part.FormName())
		}
		*path, err = upload.Save(part.FormName(), part)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return errCutForm
		}
		if err != nil {
			return err
		}
	}
}

var errCutForm = core.Errorf(core.CodeInvalid, "the multipart body is malformed or was cut short")
