"""Files and objects to one kind of labelled sample; preparing it and lining it up."""
