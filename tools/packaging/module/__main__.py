from cellgate import with_this_python

with_this_python()
