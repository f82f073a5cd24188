package server

// startKafka adds the Kafka protocol to v.streams, and its closing to v.undo.
func (v *services) startKafka() {}
