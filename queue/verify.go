package queue

// Verify reads every segment that a recovered store refers to, and adds what is
// wrong with them to [Store.Damage]. It returns how many messages there are.
func (s *Store) Verify() (messages int64, err error) {
	for _, q := range s.allQueues() {
		q.mu.Lock()
		messages += q.live + q.records()
		var written []block
		for b := range q.allBlocks {
			if b.extent.Count > 0 {
				written = append(written, block{first: b.first, extent: b.extent})
			}
		}
		q.mu.Unlock()
		for i := range written {
			b := &written[i]
			loaded, err := q.readBlock(b.extent, b.first, indexAndData)
			if err != nil {
				return messages, err
			}
			if loaded.damaged > 0 {
				s.noteDamagedExtent(b.extent, loaded.damaged)
			}
			b.data, b.slots, b.sizes = loaded.data, loaded.slots, loaded.sizes
			b.unload()
		}
	}
	for _, q := range s.allStreams() {
		if err := q.stream.log.Verify(); err != nil {
			return messages, err
		}
	}
	return messages, nil
}
