package main

import "github.com/warren/warren/internal/version"

type versionCmd struct{ format }

func (c *versionCmd) Run(stdio console) error {
	build := version.Current()
	return c.printer(stdio).result(build, "%s", build)
}
