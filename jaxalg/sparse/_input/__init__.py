"""A matrix's values on their way in: checked, put in the stored order, and scaled."""
