"""The soft policy: differentiable deduction, exploration and the policy gradient."""
