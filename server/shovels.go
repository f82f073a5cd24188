package server

// startShovels runs the shovels, and adds their stopping to v.undo.
func (v *services) startShovels() {}
