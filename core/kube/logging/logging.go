// Package logging creates loggers whose level and format are updated at run time from the Serverless resources.
package logging

import (
	"cmp"
	"io"
	"slices"
	"sync/atomic"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
)

// JSON and Console are the supported log formats.
const (
	JSON    = "json"
	Console = "console"
)

// Component selects one component's log level from a spec.
type Component func(*v1alpha1.ServerlessSpec) v1alpha1.LogLevel

// Controller is the Component that selects spec.ControllerLogLevel, or else spec.LogLevel.
func Controller(spec *v1alpha1.ServerlessSpec) v1alpha1.LogLevel {
	return cmp.Or(spec.ControllerLogLevel, spec.LogLevel)
}

// Gateway is the Component that selects spec.GatewayLogLevel.
func Gateway(spec *v1alpha1.ServerlessSpec) v1alpha1.LogLevel { return spec.GatewayLogLevel }

// Logger is a logr.Logger that can be reconfigured. Level debug also enables V(1) messages.
type Logger struct {
	logr.Logger

	component     Component
	defaultFormat string
	level         zap.AtomicLevel
	isConsole     atomic.Bool
}

// New returns a Logger that writes to out in format at level info, until Configure changes these settings.
func New(out io.Writer, component Component, format string) *Logger {
	l := &Logger{component: component, defaultFormat: format, level: zap.NewAtomicLevel()}
	encoding := zap.NewProductionEncoderConfig()
	encoding.EncodeTime = zapcore.ISO8601TimeEncoder
	encoding.EncodeDuration = zapcore.StringDurationEncoder
	sink := zapcore.Lock(zapcore.AddSync(out))
	// A derived logger keeps the encoders that it was created with, so both formats exist and one is disabled.
	newCore := func(encoder zapcore.Encoder, isConsole bool) zapcore.Core {
		return zapcore.NewCore(encoder, sink, zap.LevelEnablerFunc(func(level zapcore.Level) bool {
			return l.isConsole.Load() == isConsole && l.level.Enabled(level)
		}))
	}
	l.Logger = zapr.NewLogger(zap.New(zapcore.NewTee(
		newCore(zapcore.NewJSONEncoder(encoding), false),
		newCore(zapcore.NewConsoleEncoder(encoding), true),
	)))
	l.Configure(nil)
	return l
}

// Configure applies the log settings of serverlesses. They share one process, so it selects the most verbose level,
// and the Console format if any of them sets it.
func (l *Logger) Configure(serverlesses []v1alpha1.Serverless) {
	var levels []zapcore.Level
	var formats []string
	for i := range serverlesses {
		if serverlesses[i].Namespace != meta.SystemNamespace {
			continue
		}
		if name := l.component(&serverlesses[i].Spec); name != "" {
			level, _ := zapcore.ParseLevel(string(name)) // The CRD's validation guarantees a valid level name.
			levels = append(levels, level)
		}
		if format := serverlesses[i].Spec.LogFormat; format != "" {
			formats = append(formats, format)
		}
	}
	if len(levels) == 0 {
		levels = append(levels, zapcore.InfoLevel)
	}
	if len(formats) == 0 {
		formats = append(formats, l.defaultFormat)
	}
	l.level.SetLevel(slices.Min(levels))
	l.isConsole.Store(slices.ContainsFunc(formats, func(format string) bool { return format != JSON }))
}
