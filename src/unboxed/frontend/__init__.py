"""Source to typed IR.

There is no separate type checker. A function is translated for the types of its arguments, with
whatever the type variables hold so far, and is translated again when one that it read has widened.
`program` drives that to a fixed point. The translator is a stack of layers, each with one subject:

    flow < names < arguments < calls < attributes < assigning < operators < conditions
    < arithmetic < displays < expressions < loops < parallel < handlers < patterns < appending
    < fusing < sealing < ranking < closing < statements
"""
