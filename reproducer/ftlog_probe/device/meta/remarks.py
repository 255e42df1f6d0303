"""The remarks on a figure that weigh on its verdict more than others do."""

# Upper bounds that overstate the weights themselves.
UNSHARDED_AT_FIRST = "A model that is called before training counts as not sharded until then."
WHOLE_FURTHER_MODEL = "A further model counts as whole on each GPU."
OF_WEIGHTS = (UNSHARDED_AT_FIRST, WHOLE_FURTHER_MODEL)
# The figure may be too high or too low.
OTHER_TRAINING = "A statement that was passed over before a training may decide which weights train."
