// Command webhook is podtailor's in-cluster server.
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

func run() int {
	var options server.Options
	flags := pflag.NewFlagSet("webhook", pflag.ContinueOnError)
	options.AddFlags(flags)
	showVersion := flags.Bool("version", false, "print the version and exit")
	err := flags.Parse(os.Args[1:])
	if errors.Is(err, pflag.ErrHelp) {
		return 0
	}
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if err = errors.Join(err, options.Check()); err != nil {
		fmt.Fprintln(os.Stderr, "webhook:", err)
		return 2
	}
	if *showVersion {
		fmt.Println("podtailor", version.String())
		return 0
	}

	logTo(os.Stderr, options.LogLevel)

	stop, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer release()
	context.AfterFunc(stop, release) // A second signal then ends the process at once.
	if err := server.Run(stop, &options); err != nil {
		slog.Error("the server stopped", "error", err)
		return 1
	}
	return 0
}
