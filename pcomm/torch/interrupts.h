#ifndef PCOMM_TORCH_INTERRUPTS_H_
#define PCOMM_TORCH_INTERRUPTS_H_

namespace pcomm::torch_internal {

// Returns how many SIGINTs the process has had since the first call. To see
// them it puts a handler in front of Python's, and does so again if the program
// has set another. The caller must hold the interpreter's lock.
//
// Python tells only its main thread of a signal, and that thread may be in one
// of PyTorch's own waits, which do not look.
unsigned CountInterrupts();

}  // namespace pcomm::torch_internal

#endif  // PCOMM_TORCH_INTERRUPTS_H_
