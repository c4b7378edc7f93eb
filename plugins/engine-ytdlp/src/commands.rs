//! This plugin's part in `meshdog doctor` and `meshdog install`.

use crate::managed::progress::Progress;
use crate::options::Options;
use crate::provisioner::{Provisioner, with_advice};
use crate::report::Report;
use meshdog_core::Result;
use meshdog_core::doctor::{Finding, Inspection};
use std::path::Path;

const TOPIC: &str = "yt-dlp";

/// Reports on the yt-dlp that the engine would use, and installs nothing. The error says how to get one.
pub async fn inspect(options: &Options, data_dir: &Path) -> Result<Report> {
    let provisioner = Provisioner::new(options.clone(), data_dir, true)?;
    Ok(Report::of(&provisioner.find().await.map_err(with_advice)?))
}

/// Makes sure that there is a recent yt-dlp with a JavaScript runtime and impersonation, as far as `path` and
/// `manage` allow. Progress is drawn on stderr, if that is a terminal.
pub async fn ensure_installed(options: &Options, data_dir: &Path) -> Result<Report> {
    let provisioner = Provisioner::new(options.clone(), data_dir, true)?;
    let managed = provisioner.managed();
    let found = provisioner.find().await;
    let better = match &found {
        _ if !options.manages() => Ok(None),
        Ok(worker) if worker.program.is_managed() => managed.complete(worker, Progress::Bars).await,
        Ok(worker) if !worker.greeting.is_deficient() => Ok(None),
        _ => managed.install(options.installer, Progress::Bars).await.map(Some),
    };
    match (better, found) {
        (Ok(Some(worker)), _) | (Ok(None), Ok(worker)) => Ok(Report::of(&worker)),
        (Ok(None), Err(error)) => Err(with_advice(error)),
        (Err(error), Ok(worker)) => {
            let mut report = Report::of(&worker);
            report.problems.push(format!("{error:#}"));
            Ok(report)
        }
        (Err(error), Err(_)) => Err(error),
    }
}

pub async fn doctor(options: Options, inspection: Inspection) -> Vec<Finding> {
    if !inspection.is_in_use {
        return vec![Finding::ok(TOPIC, "this config needs none on this machine")];
    }
    let data_dir = &inspection.context.data_dir;
    let inspected = inspect(&options, data_dir).await;
    let is_installing = match Provisioner::new(options, data_dir, true) {
        Ok(provisioner) => provisioner.managed().is_installing().await,
        Err(_) => false,
    };
    let mut findings = match inspected {
        Ok(report) => findings(&report, Finding::failure),
        Err(_) if is_installing => Vec::new(),
        Err(error) => vec![Finding::failure(TOPIC, error)],
    };
    if is_installing {
        findings.push(Finding::note(TOPIC, "an install or update is in progress; ask again in a minute"));
    }
    findings
}

pub async fn install(options: Options, inspection: Inspection) -> Vec<Finding> {
    if !inspection.is_in_use {
        return Vec::new();
    }
    match ensure_installed(&options, &inspection.context.data_dir).await {
        Ok(report) => findings(&report, Finding::note),
        Err(error) if options.manage => vec![Finding::failure(TOPIC, error)],
        Err(error) => vec![Finding::note(TOPIC, error)],
    }
}

fn findings(report: &Report, problem: fn(&'static str, String) -> Finding) -> Vec<Finding> {
    let problems = report.problems.iter().map(|text| problem(TOPIC, text.clone()));
    [Finding::ok(TOPIC, report)].into_iter().chain(problems).collect()
}
