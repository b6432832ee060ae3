with extra as (
    {{ listed_rows(var('extra_concepts'), {
        'concept': 'varchar', 'kind': 'varchar', 'unit': 'varchar', 'low': 'double',
        'high': 'double', 'carry_hours': 'double', 'max_jump': 'double',
    }) }}
)

select * from {{ ref('concepts') }} anti join extra using (concept)
union all by name
select * from extra
