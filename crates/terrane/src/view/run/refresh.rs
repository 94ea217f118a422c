//! The refresh's part of the status line.

use terrane_engine::{Activity, Event, Phase};

/// How far the refresh of the current plan is.
#[derive(Default)]
pub struct Refresh {
    due: usize,
    read: usize,
    slow_services: Vec<String>,
}

impl Refresh {
    pub fn note(&mut self, event: &Event<'_>) {
        match *event {
            Event::Phase(Phase::Graph | Phase::Apply) => *self = Self::default(),
            Event::Refreshing { objects } => self.due = objects,
            Event::Slowed { service } if !self.slow_services.iter().any(|it| it == service) => {
                self.slow_services.push(service.to_owned());
            }
            // The built-in provider's objects are not read from anywhere.
            Event::Finished { addr, activity: Activity::Refresh, .. } => {
                self.read += usize::from(&*addr.instance.resource.type_name != "terraform_data");
            }
            _ => {}
        }
    }

    pub fn words(&self) -> String {
        if self.read >= self.due {
            return String::new();
        }
        let count = format!("{} of {} read, ", self.read, self.due);
        if self.slow_services.is_empty() {
            count
        } else {
            format!("{count}held back by {}, ", self.slow_services.join(", "))
        }
    }
}

#[cfg(test)]
mod tests {
    use terrane_base::addr::InstanceAddr;

    use super::*;

    #[test]
    fn a_refresh_says_how_far_it_is_and_what_holds_it_back() {
        let addr = &"aws_iam_role.a".parse::<InstanceAddr>().unwrap().current();
        let mut refresh = Refresh::default();
        refresh.note(&Event::Refreshing { objects: 2 });
        refresh.note(&Event::Finished { addr, activity: Activity::Refresh, value: None });
        assert_eq!(refresh.words(), "1 of 2 read, ");
        refresh.note(&Event::Slowed { service: "aws_iam" });
        assert_eq!(refresh.words(), "1 of 2 read, held back by aws_iam, ");
        refresh.note(&Event::Phase(Phase::Apply));
        assert_eq!(refresh.words(), "");
    }
}
