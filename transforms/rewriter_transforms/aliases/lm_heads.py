from rewriter_transforms.lm.heads import *
