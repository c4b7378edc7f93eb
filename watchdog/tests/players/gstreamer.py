"""Usage: gstreamer.py PIPELINE SECOND

Seeks a pipeline to that second and plays it to its end. gst-launch cannot seek.
"""

import sys
from ctypes import CDLL, c_int64, c_void_p

PAUSED, PLAYING = 3, 4
FORMAT_TIME = 3
SEEK_FLUSH, SEEK_ACCURATE = 1, 2
MESSAGE_END, MESSAGE_ERROR = 1, 2
SUCCESS = 1
SECOND = 10**9
PATIENCE = c_int64(90 * SECOND)


def play(description: str, second: int) -> None:
    gst = CDLL("libgstreamer-1.0.so.0")
    gst.gst_parse_launch.restype = c_void_p
    gst.gst_element_get_bus.restype = c_void_p
    gst.gst_bus_timed_pop_filtered.restype = c_void_p
    gst.gst_message_get_structure.restype = c_void_p
    gst.gst_init(None, None)
    pipeline = c_void_p(gst.gst_parse_launch(description.encode(), None))

    gst.gst_element_set_state(pipeline, PAUSED)
    if gst.gst_element_get_state(pipeline, None, None, PATIENCE) != SUCCESS:
        sys.exit("it does not start")
    flags = SEEK_FLUSH | SEEK_ACCURATE
    place = c_int64(second * SECOND)
    if second and not gst.gst_element_seek_simple(pipeline, FORMAT_TIME, flags, place):
        sys.exit("it cannot seek")
    gst.gst_element_set_state(pipeline, PLAYING)

    bus = c_void_p(gst.gst_element_get_bus(pipeline))
    message = gst.gst_bus_timed_pop_filtered(bus, PATIENCE, MESSAGE_END | MESSAGE_ERROR)
    # An error has details, and the end of the stream has none.
    if not message or gst.gst_message_get_structure(c_void_p(message)):
        sys.exit("it does not play to its end")


if __name__ == "__main__":
    play(sys.argv[1], int(sys.argv[2]))
