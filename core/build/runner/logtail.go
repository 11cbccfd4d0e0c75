package runner

import "slices"

// maxTailBytes equals the kubelet's limit on the log bytes that it copies to a failed container's termination
// message.
const maxTailBytes = 2048

// LogTail is an io.Writer that retains the last lines written to it, at most 2 KiB, for a condition message.
type LogTail struct{ text []byte }

func (t *LogTail) Write(p []byte) (int, error) {
	if t.text = append(t.text, p...); len(t.text) > maxTailBytes {
		t.text = t.text[len(t.text)-maxTailBytes:]
		if newlineIndex := slices.Index(t.text, '\n'); newlineIndex < maxTailBytes/2 {
			t.text = t.text[newlineIndex+1:]
		}
	}
	return len(p), nil
}

func (t *LogTail) String() string { return string(t.text) }
