// A spin model of ring.h's publications and credits, and of the doorbells of
// port.h and progress/progress.cc, on processors that buffer their stores.
// `tools/soak model` checks it.
//
// A store waits in its processor's buffer, and reaches memory at any later
// time and in any order, except that a release follows all earlier stores.
// Loads happen in program order, so acquire loads are not what is checked here.
//
// A wrong payload fails an assertion, and a missed wake-up is an invalid end
// state. Each of these macros plants a fault that must be found:
// RELAXED_PUBLICATION, EARLY_CREDIT, NO_HEAVY_FENCE and NO_SECOND_LOOK.

#define DEPTH 2
#define MESSAGES 4
#define BUFFER_SIZE 4

#define WRITER 0
#define READER 1

#define PAYLOAD(message) ((message) % DEPTH)
#define SEQUENCE(message) (DEPTH + (message) % DEPTH)
#define CREDIT(message) (2 * DEPTH + (message) % DEPTH)
#define DOORBELL(end) (3 * DEPTH + (end))

#define SILENT 0
#define ARMED 1

typedef Buffer {
  byte size;
  byte address[BUFFER_SIZE];
  byte value[BUFFER_SIZE];
  bool release[BUFFER_SIZE];
}

byte memory[3 * DEPTH + 2];
Buffer buffers[2];
bool bell_frame[2];  // One waits in this end's socket.
hidden byte i;

inline Store(self, where, what, is_release) {
  d_step {
    buffers[self].size < BUFFER_SIZE;
    buffers[self].address[buffers[self].size] = where;
    buffers[self].value[buffers[self].size] = what;
    buffers[self].release[buffers[self].size] = is_release;
    buffers[self].size++
  }
}

// A processor sees its own stores at once.
inline Load(self, where) {
  d_step {
    seen = memory[where];
    for (i : 1 .. buffers[self].size) {
      seen = (buffers[self].address[i - 1] == where -> buffers[self].value[i - 1] : seen)
    }
    skip
  }
}

// Moves one store from a buffer to memory.
inline Retire(whose, place) {
  memory[buffers[whose].address[place]] = buffers[whose].value[place];
  buffers[whose].size--;
  for (i : place + 1 .. buffers[whose].size) {
    buffers[whose].address[i - 1] = buffers[whose].address[i];
    buffers[whose].value[i - 1] = buffers[whose].value[i];
    buffers[whose].release[i - 1] = buffers[whose].release[i]
  }
  buffers[whose].address[buffers[whose].size] = 0;
  buffers[whose].value[buffers[whose].size] = 0;
  buffers[whose].release[buffers[whose].size] = false
}

#define DIFFERS(a, b) ((a) >= (b) || buffers[self].address[a] != buffers[self].address[b])
#define MAY_RETIRE(place)                                               \
  (place < buffers[self].size && (place == 0 || !buffers[self].release[place]) && \
   DIFFERS(0, place) && DIFFERS(1, place) && DIFFERS(2, place))

proctype Drain(bit self) {
end:
  do
  :: d_step { MAY_RETIRE(0) -> Retire(self, 0) }
  :: d_step { MAY_RETIRE(1) -> Retire(self, 1) }
  :: d_step { MAY_RETIRE(2) -> Retire(self, 2) }
  :: d_step { MAY_RETIRE(3) -> Retire(self, 3) }
  od
}

inline Fence(self) { buffers[self].size == 0 }

// The other processor's earlier stores land during this. A sleeper waits for that, and looks again
// later in case they have not; see pcomm/progress/arming_fence.h.
inline HeavyFence(self) {
  Fence(self);
#ifndef NO_HEAVY_FENCE
  Fence(1 - self)
#endif
}

// Follows a publication or a credit. The first look has no fence before it.
inline AnswerDoorbell(self) {
  Load(self, DOORBELL(1 - self));
  if
  :: seen == SILENT
  :: else ->
    Fence(self);
    Load(self, DOORBELL(1 - self));
    if
    :: seen == SILENT
    :: else ->
      Store(self, DOORBELL(1 - self), SILENT, true);
      Fence(self);
      bell_frame[1 - self] = true
    fi
  fi
}

// An end may stop spinning, and sleep, after any miss.
inline Await(self, word, wanted) {
  do
  :: Load(self, word);
    if
    :: seen == wanted -> break
    :: else
    fi;
    Store(self, DOORBELL(self), ARMED, false);
    HeavyFence(self);
#ifndef NO_SECOND_LOOK
    Load(self, word);
#endif
    if
    :: seen == wanted
    :: else -> d_step { bell_frame[self] -> bell_frame[self] = false }
    fi;
    Store(self, DOORBELL(self), SILENT, true)
  od
}

proctype Writer() {
  byte message, seen;
  for (message : 1 .. MESSAGES) {
    if
    :: message > DEPTH -> Await(WRITER, CREDIT(message), message - DEPTH)
    :: else
    fi;
    Store(WRITER, PAYLOAD(message), message, false);
#ifdef RELAXED_PUBLICATION
    Store(WRITER, SEQUENCE(message), message, false);
#else
    Store(WRITER, SEQUENCE(message), message, true);
#endif
    AnswerDoorbell(WRITER)
  }
}

proctype Reader() {
  byte message, seen;
  for (message : 1 .. MESSAGES) {
    Await(READER, SEQUENCE(message), message);
#ifdef EARLY_CREDIT
    Store(READER, CREDIT(message), message, true);
#endif
    Load(READER, PAYLOAD(message));
    assert(seen == message);
    Store(READER, CREDIT(message), message, true);
    AnswerDoorbell(READER)
  }
}

init {
  atomic {
    run Drain(WRITER);
    run Drain(READER);
    run Writer();
    run Reader()
  }
}
