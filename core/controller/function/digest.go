package function

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/polyfn/polyfn/core/driver"
)

// computeSettingsDigest returns status.settingsDigest: liveRevision.ID, and a hash of the other inputs that trigger a
// restart (settings, the config digest and the image).
func computeSettingsDigest(settings driver.RuntimeSettings, liveRevision driver.Revision) string {
	inputs, _ := json.Marshal([]any{settings, liveRevision.ConfigDigest, liveRevision.Artifact.Image}) // Marshal cannot fail for these types.
	sum := sha256.Sum256(inputs)
	return fmt.Sprintf("%s.%x", liveRevision.ID, sum[:6])
}
