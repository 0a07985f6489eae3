"""The Python runner: evaluates cells in the user's interpreter and speaks frames.

start      the order of start-up             runner     the request loop and a cell's frames
transport  bytes out, by ring or by pipe     link       frames out, and calls to the gateway
frames     frames in                         parents    which request an output belongs to
plain      cells without IPython             ipy_*      cells with IPython
"""
