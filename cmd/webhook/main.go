// Command webhook is podtailor's in-cluster server. As `webhook collect` it is the collector of usage, and as
// `webhook restore` it adds a backup to the collector's record.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/podtailor/podtailor/internal/server"
	"github.com/podtailor/podtailor/internal/version"
)

func main() { os.Exit(run()) }

// program is the server or a subcommand, with its flags.
type program interface {
	AddFlags(*pflag.FlagSet)
	Check() error
	Level() slog.Level
	Run(stop context.Context) error
}

func run() int {
	args := os.Args[1:]
	var options program = &server.Options{}
	subcommands := map[string]program{"collect": &server.CollectorOptions{}, "restore": &server.RestoreOptions{}}
	if len(args) > 0 && subcommands[args[0]] != nil {
		options = subcommands[args[0]]
		args = args[1:]
	}
	flags := pflag.NewFlagSet("webhook", pflag.ContinueOnError)
	options.AddFlags(flags)
	showVersion := flags.Bool("version", false, "print the version and exit")
	err := flags.Parse(args)
	if errors.Is(err, pflag.ErrHelp) {
		return 0
	}
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	err = errors.Join(err, options.Check())
	if err != nil {
		fmt.Fprintln(os.Stderr, "webhook:", err)
		return 2
	}
	if *showVersion {
		fmt.Println("podtailor", version.String())
		return 0
	}

	logTo(os.Stderr, options.Level())

	stop, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer release()
	context.AfterFunc(stop, release) // A second signal then ends the process at once.
	if err := options.Run(stop); err != nil {
		slog.Error("the server stopped", "error", err)
		return 1
	}
	return 0
}
