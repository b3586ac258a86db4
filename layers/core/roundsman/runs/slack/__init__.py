"""What people do in Slack: questions, ratings, and the replies to them."""
