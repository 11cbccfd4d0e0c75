package host

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/polyfn/polyfn/core/build/deps"
	"github.com/polyfn/polyfn/core/build/internal/buildinput"
	"github.com/polyfn/polyfn/core/build/internal/scheduler"
	"github.com/polyfn/polyfn/core/build/runner"
	"github.com/polyfn/polyfn/core/driver"
)

// lockFileName is the file that stores the dependency lock of a cached install.
const lockFileName = "polyfn.lock"

// ensureDependencies installs the dependencies of source unless planKey is cached, and returns the install directory
// and the dependency lock.
func (h *Packager) ensureDependencies(ctx context.Context, r buildinput.Request, source fs.FS, planKey string, report func(error)) (dir, lock string, err error) {
	interpreter, err := h.options.Interpreter(ctx, r.Template.Runtime)
	if err != nil {
		return "", "", err
	}
	dir = h.computeCachePath(r, "dependencies", r.Template.Runtime, interpreter, planKey)
	readLock := func(dir string) (string, error) {
		lock, err := os.ReadFile(filepath.Join(dir, lockFileName))
		return string(lock), err
	}
	if cachedLock, err := readLock(dir); err == nil && r.Origin.Lock != "" && cachedLock != r.Origin.Lock {
		dir += "-" + buildinput.ComputeHash(r.Origin.Lock)
	}
	if touchDir(dir) != nil {
		report(driver.InProgress(runner.ReasonBuilding, "installing dependencies"))
		release, err := h.installSlots.Acquire(ctx, scheduler.SlotRequest{Limit: int(r.Settings.Build.MaxParallel), Tenant: r.Function.Namespace, Key: dir}, func() {})
		if err != nil {
			return "", "", err
		}
		defer release()
	}
	if err := h.ensureDir(dir, func(projectDir string) error { return installDependencies(ctx, r, interpreter, source, projectDir) }); err != nil {
		return "", "", err
	}
	lock, err = readLock(dir)
	return dir, cmp.Or(r.Origin.Lock, lock), err
}

func installDependencies(ctx context.Context, r buildinput.Request, interpreter string, source fs.FS, projectDir string) error {
	if r.ReadErr != nil {
		return r.ReadErr
	}
	manager := deps.GetManager(r.Template.Runtime)
	if err := manager.Stage(projectDir, source, r.Origin.Lock); err != nil {
		return err
	}
	configDir, err := os.MkdirTemp("", "polyfn-install")
	if err != nil {
		return err
	}
	defer os.RemoveAll(configDir)
	env, err := prepareInstallEnv(r.Environment, manager, interpreter, configDir)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, runner.TaskTimeout)
	defer cancel()
	// /usr/bin/env looks up the program in the PATH of command.Env, whereas os/exec would use this process's PATH.
	command := exec.CommandContext(ctx, "/usr/bin/env", manager.Command...)
	var log runner.LogTail
	command.Dir, command.Env, command.Stdout, command.Stderr = projectDir, env, &log, &log
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	if err := command.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return scheduler.WithSlowRetry(driver.Blocked(buildinput.ReasonInstallFailed, "install failed (%w): %s", err, r.Environment.Redact(log.String())))
	}
	lock, err := manager.ReadLock(os.DirFS(projectDir))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(projectDir, lockFileName), []byte(lock), 0o600)
}

// prepareInstallEnv returns the environment of an install, and writes the files that it references to configDir.
func prepareInstallEnv(environment buildinput.Environment, manager deps.Manager, interpreter, configDir string) ([]string, error) {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool { return !isAllowedInstallVariable(variable) })
	env = append(env, "PATH="+filepath.Dir(interpreter)+string(filepath.ListSeparator)+os.Getenv("PATH"))
	for name, value := range environment.Env {
		env = append(env, name+"="+value)
	}
	for name, content := range map[string][]byte{manager.ConfigEnv: environment.PackageConfig[manager.ConfigKey], manager.CAEnv: []byte(environment.CABundle)} {
		if len(content) == 0 {
			continue
		}
		file := filepath.Join(configDir, name)
		if err := os.WriteFile(file, content, 0o600); err != nil {
			return nil, err
		}
		// Existing entries are matched case-insensitively, because npm accepts upper-case and lower-case names.
		env = append(slices.DeleteFunc(env, func(v string) bool { return strings.HasPrefix(strings.ToUpper(v), name+"=") }), name+"="+file)
	}
	return env, nil
}

// isAllowedInstallVariable reports whether a NAME=value entry of the developer's environment may be passed to an
// install, where every package's install script can read it.
func isAllowedInstallVariable(variable string) bool {
	name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
	return strings.HasPrefix(name, "NPM_CONFIG_") || strings.HasPrefix(name, "PIP_") || slices.Contains([]string{
		"HOME", "TMPDIR", "LANG", "LC_ALL", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO",
	}, name)
}
