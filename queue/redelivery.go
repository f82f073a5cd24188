package queue

import "github.com/warren/warren/internal/journal"

// A durable message is sent only when a recovery that finds it also finds that it
// may have been delivered. That takes two things. Its lane's mark has to cover it.
// And if it was moved here, the move has to be synced: recovery would otherwise
// make the move again, as if for the first time. In a cluster that goes for every
// publish, which the node that relayed it would repeat.

// How far the mark runs ahead, in messages.
const minLead, maxLead = 16, 16384

// move is the messages of a lane from first on, which a journal entry moved there.
type move struct {
	first Seq
	index journal.Index // 0 until the entry is appended
}

func (l *lane) noteMove(seq Seq, j *journal.Log) {
	if len(l.moves) == 0 || l.moves[len(l.moves)-1].index != 0 {
		l.forgetSyncedMoves(j)
		l.moves = append(l.moves, move{first: seq})
	}
}

func (l *lane) forgetSyncedMoves(j *journal.Log) {
	for len(l.moves) > 0 && j.Durable(l.moves[0].index) {
		l.moves = l.moves[1:]
	}
}

// loggedMoves gives the moves of the present commit their entry.
func (q *Queue) loggedMoves(index journal.Index) {
	for _, l := range q.lanes {
		if last := len(l.moves) - 1; last >= 0 && l.moves[last].index == 0 {
			l.moves[last].index = index
		}
	}
}

// sendable returns up to where the messages of b below end may be sent, and the
// entry that the next one waits for.
func (q *Queue) sendable(b *block, end int) (int, journal.Index) {
	if !b.anyDurable {
		return end, 0
	}
	l := b.lane
	q.advanceMark(l, b.seq(end))
	limit, awaited := min(b.seq(end), l.safe), l.markedAt
	if l.forgetSyncedMoves(q.store.journal); len(l.moves) > 0 && l.moves[0].first < limit {
		limit, awaited = l.moves[0].first, l.moves[0].index
	}
	return int(max(limit, b.first) - b.first), awaited
}

// advanceMark keeps the mark well ahead of seq.
func (q *Queue) advanceMark(l *lane, seq Seq) {
	if q.store.journal.Durable(l.markedAt) {
		l.safe = l.mark
	}
	if l.safe == l.mark && seq+l.lead/2 > l.mark {
		if l.outrun {
			l.lead, l.outrun = min(2*l.lead, maxLead), false
		}
		// If the old mark covers every message so far, the new one precedes all
		// others in the journal, and so need not be waited for.
		ahead := l.mark >= l.next
		l.mark = max(seq, l.handed) + l.lead
		q.log.add(q.id, record{op: opMark, seq: l.mark})
		if l.markedAt = q.flush(); ahead {
			l.safe = l.mark
		} else {
			q.store.journal.Notify(l.markedAt, nil)
		}
	}
	l.outrun = l.outrun || seq > l.safe
}
