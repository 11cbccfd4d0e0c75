package registry

import (
	"net/http"

	"github.com/sirupsen/logrus"
)

// LogErrorsOnly configures Distribution's process-wide logger. By default it logs every request, and logs every 404
// as an error, although each push starts with one.
func LogErrorsOnly() {
	logrus.SetLevel(logrus.ErrorLevel)
	logrus.SetFormatter(&errorFormatter{})
}

type errorFormatter struct{ logrus.JSONFormatter }

func (f *errorFormatter) Format(entry *logrus.Entry) ([]byte, error) {
	if entry.Data["http.response.status"] == http.StatusNotFound {
		return nil, nil
	}
	return f.JSONFormatter.Format(entry)
}
