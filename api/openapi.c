/* The API's own description, which is compiled into the binary. */
#include "call.h"
#include "evolvd/embedded.h"

extern const ev_embedded_file ev_openapi_files[];

bool ev_get_openapi(ev_call *call, ev_error *error) {
    return ev_reply_constant(call, MHD_HTTP_OK, ev_openapi_files[0].bytes, "application/json",
                             error);
}
