"""Starter programs for the paper's seeded runs. Nothing uses them unless they are passed in."""

CART_POLE = (
    "0! d--[1!0] a  # push right while the pole turns to the right",
    "0! c[-d+c] d----[1!0] a  # push right while its lean and its turning add up to the right",
)
MOUNTAIN_CAR_CONTINUOUS = ("0! b--[4!0] a  # full throttle, to the right only while rolling right",)
TAXI = (
    """
    # Cells a to d hold the row, the column, the passenger and the destination.
    # Actions that are pushed later win.
    e4+!                        # drop off,
    c----~[d4c[-d-c]4!0]        # or pick up if the passenger waits; d is the stand to drive to
    c0e0d[c4d-[c0e4d-[c3d0]]]   # c and e are its column and its row
    c[-b-c] b[e2c3!0] b~[e2c2!0]  # west or east, by way of the middle row
    e[-a-e] a[c1!0] a~[c0!]     # north or south
    a
    """,
)
