// Every header that the manual names, under the workspace's strict warnings.

#include "pcomm/codec/decoder.h"
#include "pcomm/codec/element_type.h"
#include "pcomm/codec/encoder.h"
#include "pcomm/codec/frame.h"
#include "pcomm/codec/options.h"
#include "pcomm/pcomm.h"
#include "pcomm/testing/in_process.h"
#include "pcomm/testing/simulator.h"
#include "pcomm/testing/world.h"
