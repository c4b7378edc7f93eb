mod table;

fn main() -> std::process::ExitCode {
    meshdog::main(|registry| {
        registry.codec("table", "Leaves out what the last message held", |_: meshdog::NoOptions, _| {
            Ok(table::Table::default())
        });
    })
}
