package main

import (
	"io"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

type completionCmd struct {
	Bash    scriptCmd  `cmd:"" help:"Print the script for bash."`
	Zsh     scriptCmd  `cmd:"" help:"Print the script for zsh."`
	Fish    scriptCmd  `cmd:"" help:"Print the script for fish."`
	Suggest suggestCmd `cmd:"" hidden:""`
}

func (*completionCmd) Help() string {
	return `Examples:

	source <(warren completion bash)   # in ~/.bashrc
	source <(warren completion zsh)    # in ~/.zshrc, after compinit
	warren completion fish | source    # in ~/.config/fish/config.fish`
}

// completionScripts ask the binary at each Tab, so they never go out of date. Where
// it suggests nothing, they offer files. kongplete's own scripts hold the binary's
// path, which a package cannot know when it is built.
var completionScripts = map[string]string{
	"bash": `complete -o default -C 'warren completion suggest' warren
`,
	"zsh": `#compdef warren
_warren() {
  local -a found=(${(f)"$(COMP_LINE="${words[1,CURRENT-1]} $PREFIX" warren completion suggest)"})
  compset -P '--*='
  compadd -a found || _files
}
if [[ $funcstack[1] == _warren ]]; then _warren; else compdef _warren warren; fi
`,
	"fish": `function __warren_suggest
    set -lx COMP_LINE (commandline --current-process --cut-at-cursor | string collect)
    warren completion suggest
end
complete --command warren --no-files --condition '__warren_suggest | string length -q' --arguments '(__warren_suggest)'
`,
}

type scriptCmd struct{}

func (scriptCmd) Run(command *kong.Context, stdio console) error {
	_, err := io.WriteString(stdio.out, completionScripts[command.Selected().Name])
	return err
}

// suggestCmd prints the words that can end the line in COMP_LINE. As a command of its
// own, it keeps a stray COMP_LINE from changing what the other commands do.
type suggestCmd struct {
	FromBash []string `arg:"" optional:"" passthrough:""` // parts of the same line
}

func (*suggestCmd) Run(command *kong.Context) error {
	kongplete.Complete(command.Kong)
	return nil
}
