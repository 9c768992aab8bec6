"""What both agents share: the SB3 model, collection, selection, saving, rules and export."""
