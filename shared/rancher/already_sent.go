package rancher

import (
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/rancher/property"
)

// adoptedRelease stands in for the annotations that an upgrade by Muster would have left.
type adoptedRelease struct {
	Revision float64    `json:"revision"`
	Stamps   api.Object `json:"stamps"`
}

// noteAlreadySent remembers all that cannot be read back as if Muster had just sent it.
func (e engine) noteAlreadySent(s *subject, seen observation) {
	noteSecrets(s, e.properties().Without(property.Local), seen.want, seen.have)
	for _, p := range e.properties().With(property.Asked) {
		if value := seen.want[p.Name]; value != nil {
			put(&s.Memory.Asked, p.Name, value)
		}
	}
	s.Memory.DefaultsSent = e.fixedID != ""
	if e.name == "AppV2" {
		s.Memory.Adopted = &adoptedRelease{seen.object.Number("spec", "version"), valueStamps(s, seen.want)}
	}
}

// takesOnTrust is true of a release that was imported with alreadySent, until any upgrade.
func takesOnTrust(s *subject, app api.Object) bool {
	adopted := s.Memory.Adopted
	return adopted != nil && !isMarked(app, s) && adopted.Revision == app.Number("spec", "version")
}

// sentValues gives the stamps of the values that a release holds.
func sentValues(s *subject, app api.Object) api.Object {
	if takesOnTrust(s, app) {
		return s.Memory.Adopted.Stamps
	}
	return chartAnnotations(app)
}
