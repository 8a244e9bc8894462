"""Python with holes: parsing it, matching it, and explaining a near miss."""
