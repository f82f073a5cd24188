// Warren is a message broker that replaces RabbitMQ.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/alecthomas/kong"
)

type cli struct {
	Serve   serveCmd   `cmd:"" group:"Broker" help:"Run the broker."`
	Status  statusCmd  `cmd:"" group:"Broker" help:"Show how the broker is doing, and what needs attention."`
	Cluster clusterCmd `cmd:"" group:"Broker" help:"Show, add and remove the nodes of a cluster."`
	Backup  backupCmd  `cmd:"" group:"Broker" help:"Copy a running broker's data into a new directory."`
	Check   checkCmd   `cmd:"" group:"Broker" help:"Look for damage in a backup, or in a stopped broker's data."`
	Migrate migrateCmd `cmd:"" group:"Broker" secret:"and only the flags that its help lists" help:"Move definitions and messages from RabbitMQ to Warren, or back."`
	Perf    perfCmd    `cmd:"" group:"Broker" help:"Measure any AMQP 0-9-1 broker."`
	Version versionCmd `cmd:"" group:"Broker" help:"Print the version."`

	Queues      queuesCmd      `cmd:"" group:"Objects" aliases:"queue" help:"List, show, declare, purge and delete queues."`
	Streams     streamsCmd     `cmd:"" group:"Objects" aliases:"stream,topics,topic" help:"List, show, declare and delete streams, which are Kafka's topics."`
	Groups      groupsCmd      `cmd:"" group:"Objects" aliases:"group" help:"List, show, reset and delete Kafka consumer groups."`
	Exchanges   exchangesCmd   `cmd:"" group:"Objects" aliases:"exchange" help:"List, declare and delete exchanges."`
	Bindings    bindingsCmd    `cmd:"" group:"Objects" aliases:"binding" help:"List, add and delete bindings."`
	Policies    policiesCmd    `cmd:"" group:"Objects" aliases:"policy" help:"List, set and delete policies."`
	Shovels     shovelsCmd     `cmd:"" group:"Objects" aliases:"shovel" help:"List, set, pause and delete shovels."`
	VHosts      vhostsCmd      `cmd:"" group:"Objects" aliases:"vhost" name:"vhosts" help:"List, add and delete virtual hosts."`
	Users       usersCmd       `cmd:"" group:"Objects" aliases:"user" help:"List, add, change and delete users."`
	Permissions permissionsCmd `cmd:"" group:"Objects" aliases:"permission" help:"List, set and delete what users may do in a vhost."`
	Connections connectionsCmd `cmd:"" group:"Objects" aliases:"connection" help:"List and close client connections."`
	Definitions definitionsCmd `cmd:"" group:"Objects" help:"Export and import definitions files."`

	Publish publishCmd `cmd:"" group:"Messages" help:"Publish one message."`
	Peek    peekCmd    `cmd:"" group:"Messages" help:"Show a queue's messages without consuming them."`
	Move    moveCmd    `cmd:"" group:"Messages" help:"Move messages to another queue or back to their origin, or delete them."`
	Explain explainCmd `cmd:"" group:"Messages" help:"Show where a message would go, without publishing it."`

	Completion completionCmd `cmd:"" group:"Shell" help:"Print a script that completes commands in bash, zsh or fish."`
}

// console is the standard input and output.
type console struct {
	in       io.Reader
	out, err io.Writer
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once, unless it is the first again: timeout(1) sends it twice.
	context.AfterFunc(ctx, func() { time.AfterFunc(250*time.Millisecond, stop) })
	os.Exit(run(ctx, os.Args, console{os.Stdin, os.Stdout, os.Stderr}))
}

// program is what the binary is under one of its names.
type program struct {
	name, about string
	grammar     any
	usageCode   int
	failureCode func(error) int
}

func programCalled(path string) program {
	name := strings.TrimSuffix(filepath.Base(path), ".exe")
	if name == "rabbitmqctl" || name == "rabbitmq-diagnostics" {
		return program{name, "Warren, with the everyday commands of " + name + ".", new(ctl), exitUsage, ctlExitCode}
	}
	return program{"warren", "A message broker that replaces RabbitMQ.", new(cli), 2, func(error) int { return 1 }}
}

// run runs a command line, and returns its exit code.
func run(ctx context.Context, argv []string, stdio console) int {
	p, args, helped := programCalled(argv[0]), argv[1:], false
	if len(args) == 0 {
		args = []string{"--help"}
	} else if args[0] == "help" {
		args = append(args[1:], "--help")
	}
	parser := kong.Must(p.grammar, kong.Name(p.name), kong.Description(p.about),
		kong.Writers(stdio.out, stdio.err), kong.Exit(func(int) { helped = true }),
		kong.HelpOptions{Compact: true, NoExpandSubcommands: true, FlagsLast: true}, kong.Help(printHelp),
		kong.WithHyphenPrefixedParameters(p.name != "warren"), // as in rabbitmqctl --timeout -1
		kong.BindFor(ctx), kong.Bind(stdio))
	fail := func(code int, text string) int {
		fmt.Fprintf(stdio.err, "%s: %s\n", p.name, harmless(strings.ReplaceAll(text, "\n", "; ")))
		return code
	}
	// kong would replace the stray bytes, and so change a name or a body.
	if i := slices.IndexFunc(args, func(arg string) bool { return !utf8.ValidString(arg) }); i >= 0 {
		return fail(p.usageCode, fmt.Sprintf("argument %d is not UTF-8: give a binary body on the standard input", i+1))
	}
	command, err := parser.Parse(args)
	if helped {
		return 0
	} else if err != nil {
		return fail(p.usageCode, usageProblem(parser.Model.Node, err))
	}
	if err := command.Run(); err != nil {
		return fail(p.failureCode(err), err.Error())
	}
	return 0
}

// forgetAliases keeps the help short, where kong would repeat them on every line.
func forgetAliases(node *kong.Node) {
	node.Aliases = nil
	for _, child := range node.Children {
		forgetAliases(child)
	}
}

func printHelp(options kong.HelpOptions, command *kong.Context) error {
	forgetAliases(command.Model.Node)
	return kong.DefaultHelpPrinter(options, command)
}

// usageProblem says what is wrong with a command line, and where its help is. It
// quotes nothing given to a command tagged secret, since that may be a password.
func usageProblem(root *kong.Node, err error) string {
	forgetAliases(root)
	problem, command := err.Error(), root
	if parse, ok := errors.AsType[*kong.ParseError](err); ok && parse.Context != nil {
		command = cmp.Or(parse.Context.Selected(), root)
	}
	switch {
	case command.Tag != nil && command.Tag.Has("secret"):
		problem = "expected " + command.Summary() + ", " + command.Tag.Get("secret")
	case len(command.Children) > 0:
		problem = strings.Replace(problem, "unexpected argument", "unknown command", 1)
	}
	if len(command.Flags) == 1 && command == root && strings.HasPrefix(problem, "unknown flag") {
		problem += ": flags go after the command"
	}
	return fmt.Sprintf("%s (see %s --help)", problem, command.FullPath())
}
