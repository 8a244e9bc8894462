from rewriter_transforms.preference.tally import *
