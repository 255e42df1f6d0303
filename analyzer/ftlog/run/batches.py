"""The Trainer's conventions for a batch."""

LABEL_COLUMNS = ("labels", "label", "label_ids")
IGNORED_LABEL = -100
PADDING_COLLATORS = ("DataCollatorWithPadding", "DataCollatorForSeq2Seq", "DataCollatorForTokenClassification")
